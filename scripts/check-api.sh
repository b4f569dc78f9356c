#!/usr/bin/env bash
# Fails if a public package has lost anything that a release offered. The
# baselines are committed, so a shallow clone will do.
#
# With a folder, writes this tree's baselines there instead.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/tools.sh

go_tool golang.org/x/exp/cmd/apidiff@v0.0.0-20261211212107-2c960c75c82f
status=0
for package in verify layer container container/store hook; do
  file=${package##*/}.export
  if [ $# -gt 0 ]; then
    "$RTK_DEV_TOOLS/bin/apidiff" -w "$1/$file" "./$package"
    continue
  fi
  for baseline in testdata/*/api/"$file"; do
    # apidiff exits 0 whatever it finds.
    lost=$("$RTK_DEV_TOOLS/bin/apidiff" -incompatible "$baseline" "./$package")
    if [ -n "$lost" ]; then
      printf '%s breaks %s:\n%s\n' "$package" "$baseline" "$lost" >&2
      status=1
    fi
  done
done
exit "$status"
