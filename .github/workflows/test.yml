name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  all:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    # The end-to-end tests need Debian and root, and start containers of their
    # own, whose overlay storage cannot lie on this container's overlay.
    container:
      image: golang:1.26-bookworm
      options: --privileged --init --volume /tmp
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - name: Prepare the container
        run: |
          git config --system --add safe.directory '*'
          apt-get update -qq
          apt-get install -qq --no-install-recommends python3-pip python3-venv
      # cosign, syft, trivy, golangci-lint and actionlint come from conda-forge.
      - uses: mamba-org/setup-micromamba@f457c30a868e4760d3a6fcea5f25dc655b8edf39
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: .ci/run

  macos:
    runs-on: macos-15
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-go@4a3601121dd01d1626a1e23e37211e3254c1c06c # v6.4.0
        with:
          go-version: "1.26"
      - name: Install and start both commands
        run: |
          make install PREFIX="$RUNNER_TEMP/prefix"
          "$RUNNER_TEMP/prefix/bin/rtk-inject" rtk list
          "$RUNNER_TEMP/prefix/bin/rtk-hook" version
