#!/usr/bin/env bash
# Installs the container tools, and makes a real Debian root filesystem at
# $RTK_DEV_TOOLS/debian.tar, and as an image in the layout debian-oci.
set -euo pipefail
. scripts/tools.sh

debian_packages apache2-utils bubblewrap buildah busybox-static bzip2 containerd \
  docker-registry mmdebstrap podman runc skopeo uidmap umoci xz-utils zstd

make_debian() {
  # The machine's own way to the mirror. It ends up in the image, which is one
  # reason why the image is never published.
  apt-config dump | grep -E '^Acquire::https?::' >"$RTK_DEV_TOOLS/apt.conf" || true
  mmdebstrap --quiet --variant=minbase --aptopt="$RTK_DEV_TOOLS/apt.conf" bookworm "$RTK_DEV_TOOLS/debian.tar"
}

once debian-12 make_debian

make_debian_layout() {
  local image=$RTK_DEV_TOOLS/debian-oci
  rm -rf "$image"
  umoci init --layout "$image"
  umoci new --image "$image:12"
  umoci raw add-layer --image "$image:12" "$RTK_DEV_TOOLS/debian.tar"
  umoci config --image "$image:12" --config.cmd bash \
    --config.env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
  umoci gc --layout "$image"
  chmod -R a+rX "$image"
}

once debian-12-layout make_debian_layout

# Unpacked and not installed, so that no system daemon starts. No test depends on it.
unpack_docker() {
  local dir=$RTK_DEV_TOOLS/docker
  rm -rf "$dir" && mkdir "$dir"
  (cd "$dir" && apt-get download -qq docker.io 2>/dev/null && dpkg -x docker.io_*.deb .) || echo "no Docker engine to test with" >&2
}

once docker unpack_docker
