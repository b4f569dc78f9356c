# Keeps a twin with rtk of a repository's image. Copy it to .github/workflows/,
# and set the variables RTK_INJECT_REPOSITORY and RTK_INJECT_COMMIT to where
# your copy of rtk-inject is.
name: rtk twin

on:
  workflow_dispatch:
  schedule:
    - cron: "17 4 * * *" # a run that finds nothing new writes nothing

permissions:
  contents: read
  packages: write

jobs:
  twin:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          repository: ${{ vars.RTK_INJECT_REPOSITORY }}
          ref: ${{ vars.RTK_INJECT_COMMIT }}
          path: rtk-inject
          persist-credentials: false
      - id: rtk
        uses: ./rtk-inject
        with:
          source: ghcr.io/team/app:1.0
          version: 0.50.0
          cache-ref: ghcr.io/team/app
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - if: steps.rtk.outputs.status != 'unchanged'
        env:
          IMAGE: ${{ steps.rtk.outputs.reference }}@${{ steps.rtk.outputs.digest }}
        run: echo "Roll out $IMAGE"
