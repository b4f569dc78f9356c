#!/usr/bin/env bash
# Installs the real peers of the end-to-end tests, side by side.
set -euo pipefail
cd "$(dirname "$0")/.."

installers=()
for script in e2e/setup/*.sh; do
  bash "$script" &
  installers+=($!)
done
for pid in "${installers[@]}"; do
  wait "$pid"
done
