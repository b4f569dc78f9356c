#!/usr/bin/env bash
# Runs every fuzz target in turn: go test takes only one at a time.
set -euo pipefail
cd "$(dirname "$0")/.."

git grep -oE '^func Fuzz[A-Za-z0-9]+' -- '*_test.go' | while IFS=: read -r file declaration; do
  # Minimising each new archive would take up the whole time.
  go test -run '^$' -fuzz "^${declaration#func }\$" -fuzzminimizetime 10x -fuzztime "${FUZZTIME:-30s}" "./$(dirname "$file")"
done
