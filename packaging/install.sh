#!/usr/bin/env bash
# Usage: install.sh [--remove] ROOT
#
# Builds both commands for GOOS and GOARCH, and lays out ROOT/bin, ROOT/libexec
# and ROOT/share. `make install` and every package are this one tree.
set -euo pipefail
umask 022
cd "$(dirname "$0")/.."

commands=(rtk-inject rtk-hook)
shells=(bash zsh fish)
documents=share/doc/rtk-inject
# What `add --hook` puts into images, whatever system this install is for.
image_hooks=libexec/rtk-inject

# completion_path SHELL COMMAND
completion_path() {
  case $1 in
    bash) echo "share/bash-completion/completions/$2" ;;
    zsh) echo "share/zsh/site-functions/_$2" ;;
    fish) echo "share/fish/vendor_completions.d/$2.fish" ;;
  esac
}

installed_files() {
  local command shell
  printf '%s\n' "$documents"/{LICENSE,THIRD-PARTY-LICENSES} "$image_hooks"/rtk-hook-linux-{amd64,arm64}
  for command in "${commands[@]}"; do
    printf '%s\n' "bin/$command" "share/man/man1/$command.1"
    for shell in "${shells[@]}"; do
      completion_path "$shell" "$command"
    done
  done
}

# The binaries are static, so they carry the notices of all that they link.
third_party_licenses() {
  local module dir file found header
  {
    go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}} {{.Dir}}{{end}}{{end}}' ./cmd/... | LC_ALL=C sort -u
    echo "Go $(go env GOROOT)"
  } | while read -r module dir; do
    found=
    for file in "$dir"/{LICENSE,LICENCE,UNLICENSE,COPYING,NOTICE,PATENTS}{,.txt,.md,.code}; do
      [ -f "$file" ] || continue
      found=yes
      printf '==== %s: %s\n\n%s\n\n' "$module" "${file##*/}" "$(cat "$file")"
    done
    # A module without such a file has its notice at the top of its source.
    for file in "$dir"/*.go; do
      if [ -z "$found" ] && [ -f "$file" ] && header=$(sed '/^$/q' "$file") && [[ $header == *Copyright* ]]; then
        found=yes
        printf '==== %s: %s\n\n%s\n\n' "$module" "${file##*/}" "$header"
      fi
    done
  done
}

# build DIR
build() {
  local file command shell arch
  installed_files | while read -r file; do mkdir -p "$1/${file%/*}"; done
  go build -ldflags "-s -w $STAMP" -o "$1/bin/" ./cmd/rtk-inject ./cmd/rtk-hook
  for arch in amd64 arm64; do
    GOOS=linux GOARCH=$arch go build -ldflags "-s -w $STAMP" -o "$1/$image_hooks/rtk-hook-linux-$arch" ./cmd/rtk-hook
  done

  local native=$1/bin/rtk-inject
  if [ "$(go env GOOS GOARCH)" != "$(go env GOHOSTOS GOHOSTARCH)" ]; then
    native=$1/native
    GOOS='' GOARCH='' go build -o "$native" ./cmd/rtk-inject
  fi
  for shell in "${shells[@]}"; do
    "$native" completion "$shell" --cache-dir "$1/cache" >"$1/$(completion_path "$shell" rtk-inject)"
    cp "packaging/generated/rtk-hook.$shell" "$1/$(completion_path "$shell" rtk-hook)"
  done
  for command in "${commands[@]}"; do
    sed "s/@VERSION@/$VERSION/" "packaging/generated/$command.1" >"$1/share/man/man1/$command.1"
  done
  cp LICENSE "$1/$documents/"
  third_party_licenses >"$1/$documents/THIRD-PARTY-LICENSES"
}

if [ "$1" = --remove ]; then
  installed_files | while read -r file; do rm -f "$2/$file"; done
  rmdir "$2/$documents" "$2/$image_hooks" 2>/dev/null || true
  exit
fi

. packaging/build-env.sh
root=$1
[[ $root != '~'* ]] || fail "$root starts with ~, which your shell left as it is; write \$HOME instead"
if ! mkdir -p "$root/bin" || [ ! -w "$root/bin" ]; then
  fail "cannot write to $root/bin; choose another folder, as in: make install PREFIX=\"\$HOME/.local\""
fi

# Built aside, so that a failed build leaves an earlier install as it was.
build "$scratch"
installed_files | while read -r file; do
  mode=644
  [[ $file == share/* ]] || mode=755
  mkdir -p "$root/${file%/*}"
  install -m "$mode" "$scratch/$file" "$root/$file"
done
