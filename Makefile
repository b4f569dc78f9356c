export CGO_ENABLED := 0
export GOFLAGS += -trimpath

.PHONY: build test lint e2e

build: ## both commands, into bin/
	go build -o bin/ ./cmd/...

test: ## needs no network, no root and no daemon
	go test ./...

lint:
	scripts/lint.sh

e2e: ## installs and drives the real peers; needs Debian and root
	e2e/run.sh
