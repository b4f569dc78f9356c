SHELL := bash
export CGO_ENABLED := 0
export GOFLAGS += -trimpath

.PHONY: build demo test race lint e2e soak fuzz bench

build: ## both commands, into bin/
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

demo: build ## patches an image in an embedded registry; takes RTK_FILE=FILE or OFFLINE=1
	@go run ./tools/demo bin/rtk-inject

test: ## needs no network, no root and no daemon
	go test ./...

# All of rtk-inject's command tests take six minutes under the race detector, so
# it gets those in which work is shared. RACE=. runs them all. go vet is left to
# the lint target.
RACE ?= ^TestServe|Once|CacheRef|Race|Share|Worker|Bar|AnIndex

race: export GORACE := atexit_sleep_ms=0
race: ## the tests under the race detector, which needs a C compiler
	. scripts/tools.sh && { command -v cc >/dev/null || debian_packages gcc libc6-dev; }
	CGO_ENABLED=1 go test -race -vet=off $$(go list ./... | grep -vE '/internal/(cli|mirror|serve|host)$$')
	CGO_ENABLED=1 go test -race -vet=off -timeout 20m -run '$(RACE)' ./internal/cli ./internal/mirror ./internal/serve ./internal/host

lint:
	scripts/lint.sh

e2e: ## installs and drives the real peers; needs Debian and root
	e2e/run.sh

soak: ## the full fault sweep; takes SEED=N
	RTK_TEST_SOAK=1 RTK_TEST_SEED=$(SEED) go test -count=1 -timeout 30m -run '^TestFaultSweep$$' -v ./internal/cli

fuzz: ## every fuzz target in turn; takes FUZZTIME=30s
	scripts/fuzz.sh

bench: ## the figures of docs/reference/tested.md; needs what e2e needs; takes CALLS=FILE
	e2e/bench/run.sh

-include scripts/dist.mk
