#!/usr/bin/env bash
# Installs the real peers, then runs the end-to-end tests. Arguments go to
# `go test`; the default is every package.
set -euo pipefail
cd "$(dirname "$0")/.."

e2e/install.sh

[ $# -gt 0 ] || set -- ./e2e/...
exec go test -tags e2e -vet=off -count=1 -timeout 12m "$@"
