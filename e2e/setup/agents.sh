#!/usr/bin/env bash
# Installs the real Hermes Agent at $RTK_DEV_TOOLS/hermes and the real Codex CLI
# at $RTK_DEV_TOOLS/codex.
set -euo pipefail
. scripts/tools.sh

install_codex() {
  command -v npm >/dev/null || debian_packages npm
  npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$RTK_DEV_TOOLS/codex" @openai/codex@0.177.3
}

python_env hermes hermes-agent==0.19.0
once codex-0.177.3 install_codex
