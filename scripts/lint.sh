#!/usr/bin/env bash
# Installs the pinned linters if need be, and runs them on the whole tree.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/tools.sh

prebuilt_go_tool github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2
python_env python-linters ruff==0.17.8 mypy==2.5.0
command -v shellcheck >/dev/null || debian_packages shellcheck

"$RTK_DEV_TOOLS/bin/golangci-lint" run ./... # includes go vet
git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck --external-sources
# testdata holds what releases wrote. In Python, tools is Hermes's package and not our folder.
git ls-files -z '*.py' ':!testdata' | xargs -0 -r "$RTK_DEV_TOOLS/python-linters/bin/ruff" check --quiet \
  --config 'lint.isort.known-third-party = ["tools"]'
git ls-files -z '*.py' ':!e2e' ':!testdata' ':!*/testdata/*' | xargs -0 -r "$RTK_DEV_TOOLS/python-linters/bin/mypy" --strict
