#!/usr/bin/env bash
# Usage: dist.sh OUTPUT OS/ARCH...
#
# Builds a release: an archive for each target, a .deb and an .rpm for each
# Linux one, one image for all the Linux ones, and checksums.txt.
set -euo pipefail
umask 022
cd "$(dirname "$0")/.."
. scripts/tools.sh
. packaging/build-env.sh
unset GOOS GOARCH

output=$1
shift
[ $# -gt 0 ] || fail "TARGETS is empty; name some, as in TARGETS=linux/amd64"
for target; do
  [[ $target =~ ^(linux|darwin)/(amd64|arm64)$ ]] || fail "$target is no target; choose from linux and darwin, on amd64 and arm64"
done

if [ -z "${SOURCE_DATE_EPOCH-}" ]; then
  [ -e .git ] || fail "there is no commit to date the packages by; set SOURCE_DATE_EPOCH"
  SOURCE_DATE_EPOCH=$(git log -1 --no-show-signature --format=%ct)
fi
[[ $SOURCE_DATE_EPOCH =~ ^[0-9]+$ ]] || fail "SOURCE_DATE_EPOCH is '$SOURCE_DATE_EPOCH', not a number of seconds since 1970"
export SOURCE_DATE_EPOCH

# linux_packages TREE ARCH
linux_packages() (
  local config=$PWD/packaging/nfpm.yaml format
  cp -R "$1" "$scratch/usr-$2" && cd "$scratch/usr-$2"
  gzip -9n share/man/man1/*
  # Both formats sort ~ before the release, and give - a meaning of their own.
  PACKAGE_VERSION=$(sed 's/-/~/; s/-/./g' <<<"$VERSION")
  export PACKAGE_VERSION PACKAGE_ARCH=$2
  for format in deb rpm; do
    "$RTK_DEV_TOOLS/bin/nfpm" package --config "$config" --packager "$format" \
      --target "$release/rtk-inject_${VERSION}_linux_$2.$format" >/dev/null
  done
)

release=$scratch/release
mkdir "$release"
go build -o "$scratch/dist" ./tools/dist

layers=()
for target; do
  os=${target%/*} arch=${target#*/}
  name=rtk-inject_${VERSION}_${os}_$arch
  tree=$scratch/$name/$name
  echo "building $target" >&2
  GOOS=$os GOARCH=$arch packaging/install.sh "$tree"
  "$scratch/dist" archive "$release/$name.tar.gz" "$scratch/$name"
  [ "$os" = linux ] || continue

  packaging/tools.sh "$arch"
  linux_packages "$tree" "$arch"
  mkdir -p "$scratch/tool-$arch/usr/local/share"
  cp -R "$tree/bin" "$tree/libexec" "$scratch/tool-$arch/usr/local/"
  cp -R "$tree/share/doc" "$scratch/tool-$arch/usr/local/share/"
  packaging/image-base.sh "$arch" "$scratch/base-$arch"
  layers+=("$arch=$scratch/base-$arch" "$arch=$scratch/tool-$arch")
done
[ ${#layers[@]} -eq 0 ] || "$scratch/dist" image "$release/rtk-inject_${VERSION}_image.tar" "${layers[@]}"

(cd "$release" && export LC_ALL=C && sha256sum rtk-inject_* >checksums.txt)
mkdir -p "$output"
mv "$release"/* "$output/"
cat "$output/checksums.txt"
