#!/usr/bin/env bash
# Installs a real ripgrep to add to images, and the scanners syft and trivy at
# $RTK_DEV_TOOLS/scanners/bin. Debian has neither scanner, so they come from
# conda-forge, where micromamba is installed.
set -euo pipefail
. scripts/tools.sh

debian_packages ripgrep

scanners=(syft=1.44.0 trivy=0.70.0)
if command -v micromamba >/dev/null; then
  once "${scanners[*]}" micromamba create --quiet --yes --root-prefix "$RTK_DEV_TOOLS/mamba" \
    --prefix "$RTK_DEV_TOOLS/scanners" --override-channels --channel conda-forge "${scanners[@]}"
else
  echo "no micromamba, so no syft and trivy: their test is skipped, or fails if CI is set" >&2
fi
