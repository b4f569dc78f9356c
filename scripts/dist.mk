# Versions, packages and generated documents. docs/architecture.md explains them.

VERSION := $(shell scripts/version.sh)
override VERSION := $(VERSION:v%=%)
LDFLAGS := -X github.com/rtk-inject/rtk-inject/internal/version.stamped=$(VERSION)

TARGETS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST := dist
PREFIX ?= /usr/local

.PHONY: dist install uninstall docs

# Exported, so that the shell reads a path as one word, whatever is in it.
dist install uninstall: export VERSION := $(VERSION)
dist install: export STAMP := $(LDFLAGS)
dist: export OUTPUT := $(DIST)
install uninstall: export ROOT := $(DESTDIR)$(PREFIX)

dist: ## archives, .deb, .rpm and the tool's image for TARGETS, into dist/
	packaging/dist.sh "$$OUTPUT" $(TARGETS)

install: ## both commands, man pages and completions, under PREFIX
	packaging/install.sh "$$ROOT"

uninstall:
	packaging/install.sh --remove "$$ROOT"

docs: ## the command reference, man pages and completions, from the flags
	go test -count=1 -run '^TestReference$$' ./internal/cli ./cmd/rtk-hook -update-reference
