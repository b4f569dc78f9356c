#!/usr/bin/env bash
# Usage: testdata/write-scans.sh BIN NAME
#
# Has rtk-inject in the folder BIN scan inputs/accounts, and keeps its local cache
# and its --cache-ref artifact in testdata/NAME. If that version writes a twin of a
# base whose USER cannot reach rtk, it keeps that too. Needs curl, and crane from e2e/setup.
set -euo pipefail
bin=$(realpath "$1")
cd "$(dirname "$0")"
# shellcheck source=scripts/tools.sh
. ../scripts/tools.sh
out=$PWD/$2 work=$(mktemp -d) registry=127.0.0.1:5514 crane=$RTK_DEV_TOOLS/bin/crane
mkdir -p "$out"

released() { env -i HOME="$work" PATH="$bin:/usr/bin:/bin" "$@"; }
add() {
  released rtk-inject add --cache-dir "$out/local" --rtk-version 0.0.0-standin \
    --rtk-checksums inputs/SHA256SUMS --rtk-file inputs/rtk-amd64 "$@"
}

"$crane" registry serve --address "$registry" 2>/dev/null &
server=$!
trap 'kill "$server"; rm -rf "$work"' EXIT
curl --noproxy '*' -fsS --retry 20 --retry-connrefused -o /dev/null "http://$registry/v2/"

add --cache-ref "$registry/scans" oci:inputs/accounts:1 "oci:$work/twin:1"
released "$crane" pull --format oci "$registry/scans:rtk-inject-cache" "$out/shared"
cp -r inputs/closed "$work/closed"
if add "oci:$work/closed:1" "oci:$work/closed:twin"; then
  mv "$work/closed" "$out/"
fi
rm -rf "$out/local/v1/layers"
