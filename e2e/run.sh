#!/usr/bin/env bash
# Installs the real peers, then runs the end-to-end tests. Arguments go to
# `go test`; the default is every package.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/tools.sh

installers=()
for script in e2e/setup/*.sh; do
  bash "$script" &
  installers+=($!)
done
for pid in "${installers[@]}"; do
  wait "$pid"
done

[ $# -gt 0 ] || set -- ./e2e/...
exec go test -tags e2e -count=1 -timeout 12m "$@"
