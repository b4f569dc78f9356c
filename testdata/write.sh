#!/usr/bin/env bash
# Usage: testdata/write.sh BIN NAME
#
# Has the released commands in the folder BIN write testdata/NAME, and fill in
# each "?" of digests.txt. Needs linux/amd64, curl, script, and crane from
# e2e/setup.
set -euo pipefail
bin=$(realpath "$1")
cd "$(dirname "$0")"
out=$PWD/$2 work=$(mktemp -d)
mkdir "$out"
trap 'rm -rf "$work"' EXIT

released() { env -i HOME="$work" PATH="$bin:/usr/bin:/bin" "$@"; }
version=(--rtk-version 0.0.0-standin --rtk-checksums inputs/SHA256SUMS)
rtk=("${version[@]}" --rtk-file inputs/rtk-amd64 --rtk-file inputs/rtk-arm64)
bases=oci-archive:inputs/bases.tar.gz

while read -r digest epoch args; do
  if [ "$digest" = '?' ]; then
    read -ra words <<<"$args"
    digest=$(released SOURCE_DATE_EPOCH="${epoch#-}" rtk-inject add --dry-run "${rtk[@]}" "${words[@]}" "oci:$work/out:1")
  fi
  echo "${digest#*@} $epoch $args"
done <digests.txt >"$work/digests.txt"
cp "$work/digests.txt" .

released rtk-inject add "${rtk[@]}" --env TZ=UTC --label team=twin "$bases:other-path" "oci:$out/layout:options"
released rtk-inject add "${rtk[@]}" "$bases:index" "oci:$out/layout:index"
released rtk-inject add "${rtk[@]}" "$bases:index" "oci-archive:$out/oci-archive.tar:index"
released rtk-inject add "${rtk[@]}" "$bases:docker" "docker-archive:$out/docker-archive.tar:localhost/app:docker"

cat >"$out/mirror.yaml" <<'YAML'
version: 1
defaults:
  exclude: ["*-rc*"]
  platform: linux/amd64
  unsupported: fail
repositories:
  - source: oci-archive:inputs/bases.tar.gz
    destination: oci:mirrored
    include: [plain, "/^other-/", 3.10]
    latest: 5
    copy-base: true
    copy-twins: false
    prune: true
    no-clobber: true
    no-scan: false
    env: {TZ: UTC}
    label: [team=twin]
    base-name: false
  - source: oci-archive:inputs/bases.tar.gz
    destination: oci:versions
    semver: ">=2"
YAML
ln -s "$PWD/inputs" "$work/inputs"
(cd "$work" && released rtk-inject mirror "${rtk[@]}" --config "$out/mirror.yaml" --json) | sort >"$out/mirror.jsonl"

./write-serve.sh "$bin" "$2"

for file in rtk-amd64 rtk-amd64-next; do
  released rtk-inject host install "${version[@]}" --rtk-file "inputs/$file" --dir "$out/host" local
done

home=$out/home
mkdir -p "$home/.config/rtk-hook" "$home/.hermes"
cat >"$home/.config/rtk-hook/config.yaml" <<'YAML'
version: 1
backends: [local, docker, "ssh:devbox"]
policy: conservative
fallback: always
budgets: true
artifact_max_days: 30
artifact_max_mib: 64
publish_guard: true
public_registries: [registry.example.com]
openready_python: python3
openready_licence: MIT
openready_candidate: .openready-candidate
YAML
echo 'model: example # kept' >"$home/.hermes/config.yaml"
hook() { released HOME="$home" XDG_CACHE_HOME="$work" "$@"; }
for agent in claude codex hermes; do
  hook rtk-hook install "$agent" --publish-guard
done
grep -rlF "$bin/rtk-hook" "$home" | xargs sed -i "s|$bin/rtk-hook|/usr/local/bin/rtk-hook|g"
hook rtk-hook guard -- "printf 'first\n%05000d\nlast\n' 0" >/dev/null
hook script -qec "rtk-hook approve registry.example.com/app:1 sha256:$(printf '1%.0s' {1..64})" /dev/null

./write-records.sh "$bin" "$2"
