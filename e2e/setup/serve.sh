#!/usr/bin/env bash
# Installs crane, openssl and the OCI distribution conformance suite.
set -euo pipefail
. scripts/tools.sh

debian_packages openssl
go_tool github.com/google/go-containerregistry/cmd/crane@v0.22.1
go_tool github.com/opencontainers/distribution-spec/conformance@v0.0.0-20260831232431-97274622c111
