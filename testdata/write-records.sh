#!/usr/bin/env bash
# Usage: testdata/write-records.sh BIN NAME
#
# Has the released commands in the folder BIN write the artifacts that they keep
# beside images into testdata/NAME. Needs curl, and crane from e2e/setup.
set -euo pipefail
bin=$(realpath "$1")
cd "$(dirname "$0")"
# shellcheck source=scripts/tools.sh
. ../scripts/tools.sh
out=$PWD/$2 work=$(mktemp -d) registry=127.0.0.1:5513
mkdir -p "$out"

released() { env -i HOME="$work" PATH="$bin:/usr/bin:/bin" "$@"; }
rtk=(--rtk-version 0.0.0-standin --rtk-checksums inputs/SHA256SUMS --rtk-file inputs/rtk-amd64)

"$RTK_DEV_TOOLS/bin/crane" registry serve --address "$registry" 2>/dev/null &
server=$!
trap 'kill "$server"; rm -rf "$work"' EXIT
curl --noproxy '*' -fsS --retry 20 --retry-connrefused -o /dev/null "http://$registry/v2/"

released rtk-inject mirror "${rtk[@]}" --include plain --include other-path --copy-base \
  --cache-ref "$registry/scans" oci-archive:inputs/bases.tar.gz "oci:$work/recorded"
released "$RTK_DEV_TOOLS/bin/crane" pull --format oci "$registry/scans:rtk-inject-cache" "$out/scans"

# A layout that is its own source keeps its record when it is moved.
released rtk-inject mirror "${rtk[@]}" --prune "oci:$work/recorded" "oci:$work/recorded"
if grep -q rtk-inject-mirror "$work/recorded/index.json"; then
  mv "$work/recorded" "$out/"
fi
