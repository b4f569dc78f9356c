#!/usr/bin/env bash
# The step of action.yml. It keeps to bash 3.2, which macOS runners have.
set -euo pipefail

fail() {
  echo "::error title=rtk-inject::$2"
  printf '### rtk-inject failed\n\n%s\n' "$2" >>"$GITHUB_STEP_SUMMARY"
  exit "$1"
}

# trim drops the space around a value, such as the newline of a YAML block.
trim() {
  local text=${1#"${1%%[![:space:]]*}"}
  printf %s "${text%"${text##*[![:space:]]}"}"
}

# pass VARIABLE VALUE leaves the job's own variable alone if the input is empty.
pass() {
  [ -z "$2" ] || export "$1=$2"
}

# same_registry SOURCE DESTINATION errs towards no, so that no login strays.
same_registry() {
  [[ -z $2 || ($1 == */* && $2 == "${1%%/*}"/*) ]]
}

# add PREFIX LINES adds an argument for each line that is not blank.
add() {
  local line
  while IFS= read -r line; do
    line=$(trim "$line")
    [ -z "$line" ] || command+=("$1$line")
  done <<<"$2"
}

# build PREFIX installs as `make install` does. The job's Go settings are for
# its own code, and may name another platform.
build() (
  cd "$(dirname "$0")/.."
  unset GOOS GOARCH
  export CGO_ENABLED=0 GOFLAGS='' GOWORK=off GOTOOLCHAIN=auto
  go build -trimpath -buildvcs=false -o "$1/bin/rtk-inject" ./cmd/rtk-inject || exit
  [[ ${command[*]} == *--hook* ]] || exit 0
  for arch in amd64 arm64; do
    GOOS=linux GOARCH=$arch go build -trimpath -buildvcs=false \
      -o "$1/libexec/rtk-inject/rtk-hook-linux-$arch" ./cmd/rtk-hook || exit
  done
)

source=$(trim "$INPUT_SOURCE")
destination=$(trim "$INPUT_DESTINATION")
[ -n "$source" ] || fail 2 "The input source is empty; name an image."
for image in "$source" "$destination"; do
  case $image in
    *[[:cntrl:]]*) fail 2 "The inputs source and destination take one image each, on one line." ;;
    - | *:- | *:-:*) fail 2 "An action has no standard input or output; name an image or a file." ;;
  esac
done
command -v jq >/dev/null || fail 1 "The runner has no jq; install it in an earlier step."

command=(add --json)
add --hook= "$INPUT_HOOK"
add --tools= "$INPUT_TOOLS"
add --copy= "$INPUT_COPY"
add --sbom= "$INPUT_SBOM"
add "" "$INPUT_ARGS"
command+=(-- "$source")
[ -z "$destination" ] || command+=("$destination")

pass RTK_INJECT_RTK_VERSION "$(trim "$INPUT_VERSION")"
pass RTK_INJECT_CACHE_REF "$(trim "${INPUT_CACHE_REF-}")"
pass RTK_INJECT_DST_USERNAME "$INPUT_USERNAME"
pass RTK_INJECT_DST_PASSWORD "$INPUT_PASSWORD"
if same_registry "${source#docker://}" "${destination#docker://}"; then
  pass RTK_INJECT_SRC_USERNAME "$INPUT_USERNAME"
  pass RTK_INJECT_SRC_PASSWORD "$INPUT_PASSWORD"
fi
pass RTK_INJECT_SRC_USERNAME "$INPUT_SOURCE_USERNAME"
pass RTK_INJECT_SRC_PASSWORD "$INPUT_SOURCE_PASSWORD"

binary=$INPUT_BINARY
if [ -z "$binary" ]; then
  command -v go >/dev/null || fail 1 "The runner has no Go; add actions/setup-go before this step, or set the input binary."
  binary=$RUNNER_TEMP/rtk-inject-action/bin/rtk-inject
  build "${binary%/bin/*}" || fail 1 "rtk-inject did not build; it needs Go 1.21 or later, and a way to the module proxy."
fi

results=$("$binary" "${command[@]}" </dev/null) || fail $? "rtk-inject add did not finish; the step's log has the cause."
jq --exit-status .digest <<<"$results" >/dev/null 2>&1 || fail 2 "rtk-inject add printed no result; check the input args."

# Names, platforms and warnings quote the image, so every string is made one
# line of text before it goes anywhere.
results=$(jq --compact-output '(.. | strings) |= gsub("[\\p{Cc}\\p{Cf}\\p{Zl}\\p{Zp}]"; "?")' <<<"$results")

# An archive may hold several images. The outputs are the first one's.
jq --slurp --raw-output '.[0] | "reference=\(.reference)", "digest=\(.digest)", "status=\(.status)"' <<<"$results" >>"$GITHUB_OUTPUT"

jq --raw-output '
  (.warnings[]? | "::warning title=rtk-inject::" + gsub("%"; "%25")),
  "\(.status) \(.reference)@\(.digest)"' <<<"$results"
jq --slurp --raw-output '
  def code: "<code>\(@html)</code>";
  "### rtk-inject\n\n<table>\n<tr><th>Image</th><th>Digest</th><th>Status</th><th>Platforms</th></tr>",
  (.[] | "<tr><td>\(.reference | code)</td><td>\(.digest | code)</td><td>\(.status)</td><td>\(.platforms | join(", ") | @html)</td></tr>"),
  "</table>",
  (.[].warnings[]? | "<p>Warning: \(@html)</p>"),
  ""' <<<"$results" >>"$GITHUB_STEP_SUMMARY"
