#!/usr/bin/env bash
# Installs the real dev container CLI at $RTK_DEV_TOOLS/devcontainer.
set -euo pipefail
. scripts/tools.sh

command -v npm >/dev/null || debian_packages npm
package=@devcontainers/cli@0.83.0
once "$package" npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$RTK_DEV_TOOLS/devcontainer" "$package"
