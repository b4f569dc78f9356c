#!/bin/sh
# Prints the checkout's version: 1.2.3 at the tag v1.2.3, and after it
# 1.2.3+<commit time>.g<commit>, which deb and rpm sort in the right order.
set -eu
cd "$(dirname "$0")/.."

# Without the first test, a source archive would take the version of any
# repository that it was unpacked in.
if [ ! -e .git ] || ! commit=$(git rev-parse --verify --quiet HEAD 2>/dev/null); then
  echo 0.0.0+unknown
  exit
fi

tag=$(git describe --tags --abbrev=0 --match 'v[0-9]*.[0-9]*.[0-9]*' 2>/dev/null) || tag=
dirty=
[ -z "$(git --no-optional-locks status --porcelain --untracked-files=no)" ] || dirty=.dirty
if [ -n "$tag" ] && [ -z "$dirty" ] && [ "$(git rev-parse "$tag^{commit}")" = "$commit" ]; then
  echo "${tag#v}"
  exit
fi

tag=${tag:-v0.0.0}
when=$(TZ=UTC0 git log -1 --no-show-signature --format=%cd --date=format-local:%Y%m%d%H%M%S)
printf '%s+%s.g%.7s%s\n' "${tag#v}" "$when" "$commit" "$dirty"
