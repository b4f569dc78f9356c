#!/usr/bin/env bash
# Installs OpenSSH, sudo and the login shells. The tests start their own sshd.
set -euo pipefail
. scripts/tools.sh

# Debian's package starts no sshd while this file exists. It is left in place,
# or the next boot would start one.
if [ ! -x /usr/sbin/sshd ]; then
  sudo=()
  [ "$(id -u)" -eq 0 ] || sudo=(sudo)
  "${sudo[@]}" install -D -m 644 /dev/null /etc/ssh/sshd_not_to_be_run
fi

debian_packages busybox-static fish openssh-client openssh-server sudo tcsh
