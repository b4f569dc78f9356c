#!/usr/bin/env bash
# Usage: testdata/write-serve.sh BIN NAME
#
# Has the released rtk-inject in the folder BIN write a serve store into
# testdata/NAME/serve. Needs curl, and crane from e2e/setup.
set -euo pipefail
bin=$(realpath "$1")
cd "$(dirname "$0")"
# shellcheck source=scripts/tools.sh
. ../scripts/tools.sh
work=$(mktemp -d) servers=() upstream=127.0.0.1:5511 listen=127.0.0.1:5512
trap 'kill "${servers[@]}"; rm -rf "$work"' EXIT

rtk=(--rtk-version 0.0.0-standin --rtk-checksums inputs/SHA256SUMS --rtk-file inputs/rtk-amd64 --rtk-file inputs/rtk-arm64)
get() { curl --noproxy '*' -fsS --retry 20 --retry-connrefused -o /dev/null "http://$1"; }

"$RTK_DEV_TOOLS/bin/crane" registry serve --address "$upstream" 2>/dev/null &
servers+=($!)
get "$upstream/v2/"
env -i HOME="$work" "$bin/rtk-inject" mirror "${rtk[@]}" --include plain --copy-base oci-archive:inputs/bases.tar.gz "$upstream/app"
env -i HOME="$work" "$bin/rtk-inject" serve "${rtk[@]}" --env TZ=UTC --upstream "$upstream" --listen "$listen" --store "$PWD/$2/serve" &
servers+=($!)
for path in manifests/plain manifests/plain-rtk0.0.0-standin tags/list; do
  get "$listen/v2/app/$path"
done
