#!/usr/bin/env bash
# Installs a real ripgrep to add to images, and the scanners syft and trivy at
# $RTK_DEV_TOOLS/scanners/bin. Debian has neither scanner, so they come from
# conda-forge, where micromamba is installed.
set -euo pipefail
. scripts/tools.sh

debian_packages ripgrep

if command -v micromamba >/dev/null; then
  conda_env scanners syft=1.44.0 trivy=0.70.0
else
  echo "no micromamba, so no syft and trivy: their test is skipped, or fails if CI is set" >&2
fi
