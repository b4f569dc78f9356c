#!/usr/bin/env bash
# Runs every fuzz target in turn: go test takes only one at a time.
set -euo pipefail
cd "$(dirname "$0")/.."

git grep -oE '^func Fuzz[A-Za-z0-9]+' -- '*_test.go' | while IFS=: read -r file declaration; do
  go test -run '^$' -fuzz "^${declaration#func }\$" -fuzztime "${FUZZTIME:-30s}" "./$(dirname "$file")"
done
