#!/usr/bin/env bash
# Installs the container tools, and makes a real Debian root filesystem at
# $RTK_DEV_TOOLS/debian.tar.
set -euo pipefail
. scripts/tools.sh

debian_packages apache2-utils bubblewrap buildah busybox-static containerd \
  docker-registry mmdebstrap podman runc skopeo uidmap umoci zstd

make_debian() {
  # The machine's own way to the mirror. It ends up in the image, which is one
  # reason why the image is never published.
  apt-config dump | grep -E '^Acquire::https?::' >"$RTK_DEV_TOOLS/apt.conf" || true
  mmdebstrap --quiet --variant=minbase --aptopt="$RTK_DEV_TOOLS/apt.conf" bookworm "$RTK_DEV_TOOLS/debian.tar"
}

once debian-12 make_debian
