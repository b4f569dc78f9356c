#!/usr/bin/env bash
# Usage: image-base.sh ARCH ROOT
#
# Lays out what the tool's image holds besides the tool: a shell for CI jobs,
# CA roots, /tmp and two users. Nothing of ARCH is run.
set -euo pipefail
umask 022
export LC_ALL=C
cd "$(dirname "$0")/.."
. scripts/tools.sh

debs=$RTK_DEV_TOOLS/image-debs/$1
root=$2
debian=$(mktemp -d)
trap 'rm -rf "$debian"' EXIT
for deb in "$debs"/*.deb; do
  dpkg-deb --extract "$deb" "$debian"
done

mkdir -p "$root"/{bin,etc/ssl/certs,root,tmp,usr/bin,usr/share/doc}
chmod 1777 "$root/tmp"
printf '%s\n' 'root:x:0:0:root:/root:/bin/sh' 'nonroot:x:65532:65532:nonroot:/tmp:/bin/sh' >"$root/etc/passwd"
printf '%s\n' 'root:x:0:' 'nonroot:x:65532:' >"$root/etc/group"

cp "$debian/usr/bin/busybox" "$root/bin/"
for applet in '[' awk base64 basename cat chmod chown cmp cp cut date df diff dirname du echo env expr false find \
  grep gunzip gzip head hostname id kill ln ls mkdir mkfifo mktemp mv printf ps pwd readlink realpath rm rmdir \
  sed seq sh sha256sum sleep sort stat tail tar tee test timeout touch tr true uname uniq wc wget which whoami xargs; do
  ln -s busybox "$root/bin/$applet"
done
ln -s ../../bin/busybox "$root/usr/bin/env"

awk 1 "$debian"/usr/share/ca-certificates/mozilla/*.crt >"$root/etc/ssl/certs/ca-certificates.crt"

mkdir "$root/usr/share/common-licenses"
cp "$debian"/usr/share/common-licenses/{GPL-2,LGPL-2.1,MPL-2.0} "$root/usr/share/common-licenses/"
for package in busybox-static ca-certificates; do
  mkdir "$root/usr/share/doc/$package"
  cp "$debian/usr/share/doc/$package/copyright" "$root/usr/share/doc/$package/"
  # shellcheck disable=SC2016 # dpkg's own fields
  dpkg-deb --show --showformat '${source:Package} (= ${source:Version}), ${Built-Using}\n' "$debs/$package"_*.deb |
    tr , '\n' | sed -En 's|^ *([^ ]+) \(= (.*)\)$|https://snapshot.debian.org/package/\1/\2/|p' |
    sed "1i These files are unchanged from Debian's $package. Their source is at:" >"$root/usr/share/doc/$package/SOURCE"
done
