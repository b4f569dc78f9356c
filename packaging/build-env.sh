# shellcheck shell=bash
# Sourced by the packaging scripts: a scratch folder, and an environment in
# which the bytes depend only on the commit, VERSION and Go's version.

fail() {
  echo "error: $*" >&2
  exit 1
}

command -v go >/dev/null || fail "go is not on PATH; install Go, and under sudo keep the path: sudo env PATH=\"\$PATH\" make install"
[[ ${VERSION-} =~ ^[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]*[0-9A-Za-z])?(\+[0-9A-Za-z.]+)?$ ]] ||
  fail "VERSION is '${VERSION-}'; packages need one such as 1.2.3 or 1.2.3-rc.1"

export CGO_ENABLED=0 GOFLAGS='-trimpath -buildvcs=false' GOAMD64=v1 GOARM64=v8.0 GOWORK=off

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
