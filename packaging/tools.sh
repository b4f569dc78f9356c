#!/usr/bin/env bash
# Usage: tools.sh ARCH
#
# Installs nfpm, and downloads the Debian packages of the tool's image into
# $RTK_DEV_TOOLS/image-debs/ARCH. Remove that folder to take newer ones.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/tools.sh

go_tool github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0

debs=$RTK_DEV_TOOLS/image-debs/$1
[ ! -d "$debs" ] || exit 0

# The packages have no pinned version, because Debian's mirrors drop one as
# soon as it is superseded. apt checks their signatures, and the image records
# the versions. A snapshot as DEBIAN_MIRROR gives those of an earlier day.
mirror=${DEBIAN_MIRROR:-http://deb.debian.org/debian}
keyring=/usr/share/keyrings/debian-archive-keyring.gpg
if ! command -v apt-get >/dev/null; then
  echo "error: the Linux packages need apt; build them on Debian or Ubuntu, or in a container of either" >&2
  exit 1
fi
debian_packages debian-archive-keyring

# An apt of our own, which needs no root and leaves the machine's lists alone.
mkdir -p "${debs%/*}"
apt=$(mktemp -d "$debs.XXXXXX")
trap 'rm -rf "$apt"' EXIT
mkdir -p "$apt"/{lists/partial,debs,none}
echo "deb [arch=$1 signed-by=$keyring check-valid-until=no] $mirror trixie main" >"$apt/sources.list"
options=(-qq -o "APT::Architecture=$1" -o "APT::Sandbox::User=$(id -un)" -o Acquire::Languages=none
  -o "Dir::Etc::SourceList=$apt/sources.list" -o "Dir::Etc::SourceParts=$apt/none"
  -o "Dir::State::Lists=$apt/lists" -o Dir::State::Status=/dev/null -o "Dir::Cache=$apt")
# Not the machine's apt.conf.d, whose hooks act on the machine: only its proxy.
{
  apt-config dump | grep -E '^Acquire::https?::' || true
  echo "Dir::Etc::Parts \"$apt/none\";"
} >"$apt/apt.conf"
export APT_CONFIG=$apt/apt.conf
apt-get "${options[@]}" update --error-on=any
(cd "$apt/debs" && apt-get "${options[@]}" download busybox-static ca-certificates base-files)
mv "$apt/debs" "$debs"
