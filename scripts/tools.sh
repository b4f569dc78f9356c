# shellcheck shell=bash
# Sourced by the scripts that install development tools. Everything lands in
# one folder outside the checkout, so a second run installs nothing.

export RTK_DEV_TOOLS=${RTK_DEV_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/rtk-inject-dev}
mkdir -p "$RTK_DEV_TOOLS/bin"

# once NAME COMMAND... runs COMMAND unless it has succeeded under that name.
once() {
  local stamp=$RTK_DEV_TOOLS/.done-${1//[^A-Za-z0-9.]/_}
  shift
  [ -e "$stamp" ] && return
  "$@"
  touch "$stamp"
}

# go_tool PACKAGE@VERSION builds a command into $RTK_DEV_TOOLS/bin.
go_tool() {
  once "$1" env GOBIN="$RTK_DEV_TOOLS/bin" CGO_ENABLED=0 go install -trimpath "$1"
}

# prebuilt_go_tool PACKAGE@VERSION puts conda-forge's build of a command into
# $RTK_DEV_TOOLS/bin. Without micromamba, it compiles the command instead.
prebuilt_go_tool() {
  if ! command -v micromamba >/dev/null; then
    go_tool "$1"
    return
  fi
  local name
  name=$(basename "${1%@*}")
  conda_env "$name" "$name=${1#*@v}"
  ln -sf "../$name/bin/$name" "$RTK_DEV_TOOLS/bin/$name"
}

# conda_env NAME SPEC... installs packages of conda-forge into $RTK_DEV_TOOLS/NAME.
# Each has a package cache of its own, because set-up scripts run side by side.
conda_env() {
  once "$*" micromamba create --quiet --yes --root-prefix "$RTK_DEV_TOOLS/mamba-$1" \
    --prefix "$RTK_DEV_TOOLS/$1" --override-channels --channel conda-forge "${@:2}"
}

# python_env NAME REQUIREMENT... makes the virtual environment $RTK_DEV_TOOLS/NAME.
python_env() {
  once "$*" make_python_env "$@"
}

make_python_env() {
  local dir=$RTK_DEV_TOOLS/$1
  shift
  python3 -m venv --clear "$dir"
  "$dir/bin/pip" install --quiet "$@"
}

# debian_packages NAME... installs those that are missing.
debian_packages() {
  local name missing=() sudo=()
  for name; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null)" = installed ] || missing+=("$name")
  done
  [ ${#missing[@]} -eq 0 ] && return
  [ "$(id -u)" -eq 0 ] || sudo=(sudo)
  # Set-up scripts run side by side, and apt does not queue.
  flock "$RTK_DEV_TOOLS/.apt" "${sudo[@]}" sh -c \
    'apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >/dev/null' \
    sh "${missing[@]}"
}
