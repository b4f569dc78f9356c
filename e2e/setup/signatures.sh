#!/usr/bin/env bash
# Installs olareg, a registry with the referrers API, and cosign at
# $RTK_DEV_TOOLS/cosign/bin. Debian 12 has no cosign, so it comes from
# conda-forge, where micromamba is installed.
set -euo pipefail
. scripts/tools.sh

debian_packages jq
go_tool github.com/olareg/olareg/cmd/olareg@v0.2.2

if command -v micromamba >/dev/null; then
  conda_env cosign cosign=3.0.4
else
  echo "no micromamba, so no cosign: its tests are skipped, or fail if CI is set" >&2
fi
