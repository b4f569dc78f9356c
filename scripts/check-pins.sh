#!/usr/bin/env bash
# Usage: check-pins.sh [RTK_INJECT]
#
# Downloads every pinned rtk release, and recomputes the digests of the archive
# and of the binary in it. RTK_INJECT_RTK_URL names a mirror. It checks them
# all, and exits 1 if any differs or cannot be had.
set -euo pipefail

rtk_inject=${1:-rtk-inject}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

digest() { echo "sha256:$(sha256sum <"$1" | cut -d ' ' -f 1)"; }

# check VERSION ARCH ASSET ARCHIVE_DIGEST [BINARY_DIGEST] prints what it found.
check() {
  local dir archive binary got
  dir=$(mktemp -d "$scratch/XXXXXX")
  archive=$dir/v$1/$3
  # A new cache each time: only a download proves anything.
  "$rtk_inject" rtk fetch --quiet --cache-dir "$dir/cache" --rtk-version "$1" --platform "linux/$2" "$dir" >/dev/null || return
  got=$(digest "$archive")
  [ "$got" = "$4" ] || { echo "the archive is $got, and pinned as $4" && return 1; }

  mkdir "$dir/files" && tar -xzf "$archive" -C "$dir/files" || return
  binary=$(find "$dir/files" -type f -name rtk)
  [ -f "$binary" ] || { echo "the archive does not hold one rtk" && return 1; }
  got=$(digest "$binary")
  [ -z "$5" ] || [ "$got" = "$5" ] || { echo "the binary is $got, and pinned as $5" && return 1; }
  echo "binary $got"
}

pins=$("$rtk_inject" rtk list --json | jq --exit-status --raw-output '[.version, .arch, .asset, .archiveDigest, .binaryDigest] | @tsv')
status=0
while read -r version arch asset archive binary; do
  if found=$(check "$version" "$arch" "$asset" "$archive" "$binary" </dev/null 2>&1); then
    echo "ok   $version $asset: $found"
  else
    echo "FAIL $version $asset: $found"
    status=1
  fi
done <<<"$pins"
exit "$status"
