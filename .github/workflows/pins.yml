name: pins

on:
  schedule:
    - cron: "23 5 * * 1"
  pull_request:
    paths: [verify/pins.txt, scripts/check-pins.sh]
  workflow_dispatch:
  workflow_call:

permissions:
  contents: read

jobs:
  recompute:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-go@4a3601121dd01d1626a1e23e37211e3254c1c06c # v6.4.0
        with:
          go-version: "1.26"
      - run: make build
      - run: scripts/check-pins.sh bin/rtk-inject
