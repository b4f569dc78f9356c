version: 1
defaults:
  exclude: ["*-rc*"]
  platform: linux/amd64
  unsupported: fail
repositories:
  - source: oci-archive:inputs/bases.tar.gz
    destination: oci:mirrored
    include: [plain, "/^other-/", 3.10]
    latest: 5
    copy-base: true
    copy-twins: false
    prune: true
    no-clobber: true
    no-scan: false
    env: {TZ: UTC}
    label: [team=twin]
    base-name: false
  - source: oci-archive:inputs/bases.tar.gz
    destination: oci:versions
    semver: ">=2"
