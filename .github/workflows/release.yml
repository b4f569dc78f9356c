name: release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yml

  pins:
    uses: ./.github/workflows/pins.yml

  release:
    needs: [test, pins]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    container: golang:1.26-bookworm
    defaults:
      run: {shell: bash}
    permissions:
      contents: write
      packages: write
      id-token: write # to sign the attestations
      attestations: write
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - name: Prepare the container
        run: |
          git config --system --add safe.directory '*'
          apt-get update -qq
          apt-get install -qq --no-install-recommends gh skopeo
      - run: make dist VERSION="$GITHUB_REF_NAME"
      - name: Attest the files
        uses: actions/attest-build-provenance@977bb373ede98d70efdf65b84cb5f73e068dcc2a # v3.0.0
        with:
          subject-path: dist/*
      - name: Push the image
        id: image
        env:
          TOKEN: ${{ github.token }}
        run: |
          version=${GITHUB_REF_NAME#v}
          skopeo login --username "$GITHUB_ACTOR" --password-stdin ghcr.io <<<"$TOKEN"
          name=ghcr.io/${GITHUB_REPOSITORY,,}
          skopeo copy --all --preserve-digests --digestfile "$RUNNER_TEMP/digest" \
            "oci-archive:dist/rtk-inject_${version}_image.tar" "docker://$name:${version/+/_}"
          printf 'name=%s\ndigest=%s\n' "$name" "$(cat "$RUNNER_TEMP/digest")" >>"$GITHUB_OUTPUT"
      - name: Attest the image
        uses: actions/attest-build-provenance@977bb373ede98d70efdf65b84cb5f73e068dcc2a # v3.0.0
        with:
          subject-name: ${{ steps.image.outputs.name }}
          subject-digest: ${{ steps.image.outputs.digest }}
      - name: Publish the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          prerelease=false
          [[ $GITHUB_REF_NAME != *-* ]] || prerelease=true
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes --prerelease="$prerelease" dist/*
