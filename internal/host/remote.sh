# shellcheck shell=sh
# This script runs on the target, as: sh -c SCRIPT sh MARK STEP ARGUMENT...
# It needs a POSIX sh, and coreutils or BusyBox. Folders are absolute paths.
set -eu
mark=$1
shift

say() { printf '%s %s %s\n' "$mark" "$1" "${2-}"; }
die() { printf '%s\n' "$1" >&2 && exit 1; }
have() { command -v "$1" >/dev/null 2>&1; }
exists() { [ -e "$1" ] || [ -L "$1" ]; }
sum() { hash=$(sha256sum <"$1") && echo "${hash%% *}"; }
limited() { if have timeout; then timeout 20 "$@"; else "$@"; fi; }
run_rtk() { limited env RTK_TELEMETRY_DISABLED=1 "$@" </dev/null; }

# nearest PATH prints PATH, or the closest folder above it that exists.
nearest() {
  if exists "${1:-/}"; then printf '%s\n' "${1:-/}"; else nearest "${1%/*}"; fi
}

# Steps that only read.

probe() {
  say os "$(uname -s)"
  say machine "$(uname -m)"
  say uid "$(id -u)"
  say home "${HOME-}"
  say cwd "$PWD"
  say shell "${SHELL:-/bin/sh}"
  if have bash; then say bash "$(command -v bash)"; fi
  if libc=$(getconf GNU_LIBC_VERSION 2>/dev/null); then
    say libc "$libc"
  elif ls /lib/ld-musl-* >/dev/null 2>&1; then
    say libc musl
  fi
}

present() { if [ -e "$1" ]; then say present yes; fi; }

# describe DIR reports on a folder, and on the file named rtk in it.
describe() {
  rtk=$1/rtk
  if [ -w "$(nearest "$1")" ]; then say writable yes; fi
  read_history "$1"
  say steps "$count"
  say identity "$(cat /proc/sys/kernel/random/boot_id 2>/dev/null) $(stat -L -c %d:%i "$1" 2>/dev/null)"
  exists "$rtk" || return 0
  say exists yes
  [ -f "$rtk" ] || return 0
  case $(stat -L -c %A "$rtk") in *[xst]*) say executable yes ;; esac
  if [ -r "$rtk" ]; then say sha256 "$(sum "$rtk")"; fi
  installed=${top%.none}
  say installed "${installed##*.}"
  output=$(run_rtk "$rtk" --version) || return 0
  say version "$output"
  # Rust Type Kit is called rtk too, and prints its version in the same way. It
  # answers the command "gain" with 2, the exit code for wrong usage.
  case $output in
  'rtk '[0-9]*) if run_rtk "$rtk" gain --help >/dev/null 2>&1 || [ $? != 2 ]; then say answers_as_rtk yes; fi ;;
  esac
}

# login SHELL RTK asks a login shell which rtk it finds. Shells differ in syntax,
# so it only starts /bin/sh, which takes the real script from a variable.
# shellcheck disable=SC2016
login() {
  for file in .bash_profile .bash_login; do
    if [ -r "${HOME-}/$file" ]; then say bash_profile "$file" && break; fi
  done
  export RTK_INJECT_MARK="$mark" RTK_INJECT_RTK="$2" RTK_INJECT_ASK='
    say() { printf "%s %s %s\n" "$RTK_INJECT_MARK" "$1" "$2"; }
    found=$(command -v rtk)
    say found "$found"
    [ "$found" -ef "$RTK_INJECT_RTK" ] && say same yes
    say disabled "$RTK_TELEMETRY_DISABLED"
    RTK_TELEMETRY_DISABLED=1 "$RTK_INJECT_RTK" telemetry status </dev/null |
      while read -r key value; do say "telemetry-$key" "$value"; done'
  line='/bin/sh -c '\''eval "$RTK_INJECT_ASK"'\'
  case $1 in
  *csh) echo "$line" | limited "$1" -l || : ;; # csh accepts -l only as its sole option
  *) limited "$1" -l -c "$line" </dev/null || : ;;
  esac
}

# The history is a folder with one entry for each install: the file that the install
# replaced. It is named N.SHA256, after the number of the install and the digest of
# the new rtk. If there was no file, the entry is an empty N.SHA256.none. A single
# rename therefore both restores a file and removes it from the history.

# read_history DIR sets history, count, and top and number for the last entry.
read_history() {
  history=$1/.rtk-inject-undo.v1 count=0 top='' number=0
  for entry in "$history"/[1-9]*.*; do
    n=${entry##*/} && n=${n%%.*}
    case $n in *[!0-9]*) continue ;; esac
    count=$((count + 1))
    if [ "$n" -gt "$number" ]; then top=$entry number=$n; fi
  done
}

# state PATH prints a fingerprint of the file: its digest, its link target or "none".
state() {
  if [ -L "$1" ]; then
    printf 'link to ' && readlink "$1"
  elif [ ! -e "$1" ] || [ "${1%.none}" != "$1" ]; then
    echo none
  elif [ -x "$1" ]; then
    sum "$1"
  else
    printf 'no program ' && sum "$1"
  fi
}

refuse_special() {
  [ -f "$1" ] || [ ! -e "$1" ] || die "$1 is not a file; move it away"
}

# begin_change DIR locks the folder, and ignores signals so that a lost connection
# cannot interrupt the change. If the last entry of the history equals the present
# rtk, an install crashed between its two renames, and the entry is removed.
begin_change() {
  if have flock; then exec 9<"$1" && { flock 9 2>/dev/null || :; }; fi
  trap '' HUP INT TERM PIPE
  refuse_special "$1/rtk"
  now=$(state "$1/rtk") || die "$1/rtk cannot be read, so it cannot be saved for undo; use sudo, or move it away"
  read_history "$1"
  if [ -n "$top" ] && [ "$(state "$top")" = "$now" ]; then
    rm -f "$top"
    read_history "$1"
  fi
}

# Steps that write.

# clean_up removes the temporary files, and the folders that a failed install made.
clean_up() {
  [ -z "$new" ] || rm -f "$new" "$new.old"
  rmdir "$dir/.rtk-inject-undo.v1" 2>/dev/null || :
  while [ "${dir:-/}" != "$old_dir" ] && rmdir "$dir" 2>/dev/null; do dir=${dir%/*}; done
}

# put DIR SIZE reads SIZE bytes and reports their digest. Only if the answer
# repeats that digest does it run them, and then rename them to rtk.
put() {
  dir=$1 old_dir=$(nearest "$1") new=''
  trap clean_up EXIT
  trap 'exit 1' HUP INT TERM PIPE
  umask 022
  refuse_special "$dir/rtk"
  mkdir -p "$dir"
  find "$dir/" -maxdepth 1 -name '.rtk-inject-new.*' -mmin +1440 -exec rm -f {} + 2>/dev/null || :
  new=$(mktemp "$dir/.rtk-inject-new.XXXXXX")

  say ready
  head -c "$2" >"$new"
  digest=$(sum "$new")
  say sha256 "$digest"
  read -r answer
  [ "$answer" = "$digest" ]

  chmod 755 "$new"
  run_rtk "$new" --version ||
    die "the new rtk does not run (exit status $?); if the folder is mounted noexec, choose another"
  sync "$new" 2>/dev/null || :

  begin_change "$dir"
  if [ "$now" = "$digest" ]; then say unchanged yes && return; fi
  mkdir -p "$history"
  entry=$history/$((number + 1)).$digest
  if [ "$now" = none ]; then
    entry=$entry.none
    : >"$entry"
  else
    ln "$dir/rtk" "$new.old" 2>/dev/null || cp -pP "$dir/rtk" "$new.old"
    mv -f "$new.old" "$entry"
  fi
  mv -f "$new" "$dir/rtk" || { rm -f "$entry" && exit 1; }
}

# undo DIR puts back what the last install replaced.
undo() {
  if [ ! -d "$1" ]; then say outcome empty && return; fi
  begin_change "$1"
  installed=${top%.none} && installed=${installed##*.}
  if [ -z "$top" ]; then
    say outcome empty
  elif [ "$now" != none ] && [ "${now#no program }" != "$installed" ]; then
    say outcome foreign
  elif [ "${top%.none}" != "$top" ]; then
    rm -f "$1/rtk"
    rm -f "$top"
  else
    mv -f "$top" "$1/rtk"
  fi
  rmdir "$history" 2>/dev/null || :
}

"$@"
