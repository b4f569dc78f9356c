#!/usr/bin/env bash
# Installs what `make dist` needs, and the tools that check its packages and
# the workflows.
set -euo pipefail
. scripts/tools.sh

debian_packages fish groff-base jq make rpm shellcheck zsh
packaging/tools.sh amd64
prebuilt_go_tool github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
