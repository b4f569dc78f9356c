# The .deb and the .rpm. dist.sh runs nfpm in the tree that install.sh made.
name: rtk-inject
version: ${PACKAGE_VERSION}
version_schema: none
release: "1"
arch: ${PACKAGE_ARCH}
section: utils
priority: optional
maintainer: The rtk-inject maintainers
license: Apache-2.0
description: |-
  put a verified rtk where an agent's commands run
  rtk-inject adds a SHA-256-verified rtk to container images, with no daemon.
  rtk-hook has an agent's commands rewritten where that changes no answer.
recommends:
  - ca-certificates
rpm:
  buildhost: localhost # the default is the machine's name
contents:
  - {src: bin/*, dst: /usr/bin/}
  - {dst: /usr/libexec/rtk-inject, type: dir}
  - {src: libexec/rtk-inject/*, dst: /usr/libexec/rtk-inject/}
  - {src: share/man/man1/*, dst: /usr/share/man/man1/}
  - {src: share/bash-completion/completions/*, dst: /usr/share/bash-completion/completions/}
  - {src: share/fish/vendor_completions.d/*, dst: /usr/share/fish/vendor_completions.d/}
  - {src: share/zsh/site-functions/*, dst: /usr/share/zsh/vendor-completions/, packager: deb}
  - {src: share/zsh/site-functions/*, dst: /usr/share/zsh/site-functions/, packager: rpm}
  - {dst: /usr/share/doc/rtk-inject, type: dir}
  - {src: share/doc/rtk-inject/THIRD-PARTY-LICENSES, dst: /usr/share/doc/rtk-inject/THIRD-PARTY-LICENSES}
  - {src: share/doc/rtk-inject/LICENSE, dst: /usr/share/doc/rtk-inject/copyright, packager: deb}
  - {src: share/doc/rtk-inject/LICENSE, dst: /usr/share/doc/rtk-inject/LICENSE, type: license, packager: rpm}
