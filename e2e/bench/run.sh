#!/usr/bin/env bash
# Installs the peers and runs the benchmark. docs/reference/tested.md has the
# variables that it takes.
set -euo pipefail
cd "$(dirname "$0")/../.."
. scripts/tools.sh

bash e2e/setup/rtk.sh
if [[ ${ROWS:-} =~ ^(hook|fold)(\|(hook|fold))?$ ]]; then
  export HOOK_ONLY=1 # these rows need no registry and no peer
else
  bash e2e/setup/containers.sh
  debian_packages time
  go_tool github.com/google/go-containerregistry/cmd/crane@v0.22.1
  go_tool github.com/regclient/regclient/cmd/regctl@v0.12.0
fi

[ -z "${CALLS:-}" ] || CALLS=$(realpath "$CALLS")
[ -z "${CHART:-}" ] || CHART=$(realpath "$CHART")
go test -C e2e/bench -tags e2e,bench -run '^$' -bench "Peers/^(${ROWS:-.*})\$" -benchtime 1x -timeout 1h | grep --line-buffered -vE '^(Benchmark|goos|goarch|pkg|cpu)'
[ -n "${ROWS:-}" ] || go test -C e2e/serve -tags e2e -run '^$' -bench . -benchtime 1x
