PREFIX  ?= /usr/local
DESTDIR ?=
GO      ?= go
VERSION ?= $(shell git describe --tags --always --dirty --abbrev=10 2>/dev/null || echo unknown)
BENCH   ?= .

# What make dist builds. It sets TARGET and BIN for each in turn.
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
TARGET    :=
BIN       := bin

TOOLS   := $(notdir $(wildcard cmd/*))
PAGES   := $(notdir $(wildcard man/*.[1-9]))
BUILD   := -trimpath -buildvcs=false -ldflags '-s -w -X shellstreaming/internal/cli.Version=$(VERSION)'
# Not every shell expands the ~ in PREFIX=~/.local.
prefix  := $(if $(filter ~ ~/%,$(firstword $(PREFIX))),$(PREFIX:~%=$(HOME)%),$(PREFIX))
ROOT    := $(DESTDIR)$(prefix)
DOC     := share/doc/shellstreaming

# The tests that make race runs on tools built with the detector, which multiplies their memory.
RACE_RUN  ?= ^TestQueue|^TestShell|^TestScripts$$/^shell$$
RACE_SKIP ?= Memory

# The nats-server of the oldest series that keeps queues, and one that must be refused. go.mod names the newest.
NATS_LEAST   ?= 2.10.29
NATS_TOO_OLD ?= 2.9.25

LINT_VERSION := 2.12.2
LINT_PREFIX  := .tools/golangci-lint-$(LINT_VERSION)
LINT         := $(LINT_PREFIX)/bin/golangci-lint

DUCKDB_VERSION := 1.5.1
DUCKDB_PREFIX  := .tools/duckdb-$(DUCKDB_VERSION)

export CGO_ENABLED := 0

.PHONY: build demo test test-nats-least chaos race linter lint duckdb bench experiments completions install uninstall dist clean help

build: ## build the tools into bin/ (the default)
	$(TARGET) $(GO) build $(BUILD) -o $(BIN)/ ./cmd/...

demo: build ## count each hour's statuses in a small web log
	@PATH="$(CURDIR)/bin:$$PATH" bash examples/hourly-status.sh

test: ## run every test
	$(GO) test -trimpath -timeout 14m ./...

# The example is left out: it starts a cluster by itself, and one of 2.10 does not always form at the first try.
test-nats-least: .tools/nats-$(NATS_LEAST)/nats-server .tools/nats-$(NATS_TOO_OLD)/nats-server ## run the tests of queues on nats-server 2.10
	NATS_SERVER='$(CURDIR)/$<' NATS_SERVER_TOO_OLD='$(CURDIR)/$(word 2,$^)' $(GO) test -trimpath -timeout 14m ./internal/e2e -run 'NATS|Queue' -skip NATSExample

.tools/nats-%/nats-server:
	GOBIN='$(CURDIR)/$(@D)' $(GO) install -trimpath github.com/nats-io/nats-server/v2@v$*

chaos: ## kill random jobs until KILLS processes (1000) have died, and check every result
	CHAOS_KILLS=$(or $(KILLS),1000) CHAOS_SEED=$${CHAOS_SEED:-$$$$} $(GO) test -trimpath -timeout 2h -count 1 -parallel 5 -v -run TestChaos ./internal/e2e

race: ## run the unit tests, and some tests of the tools, under the race detector (needs a C compiler)
	CGO_ENABLED=1 $(GO) test -trimpath -race -short $$($(GO) list ./... | grep -Ev '/internal/(e2e|bench)')
	CGO_ENABLED=1 $(GO) test -trimpath -race ./internal/e2e -run '$(RACE_RUN)' -skip '$(RACE_SKIP)'

# Cached findings hold whole paths, which the rules of another checkout would not match: so each folder has its cache.
lint: linter ## check the Go code, the scripts and the man pages
	GOLANGCI_LINT_CACHE='$(CURDIR)/.tools/lint-cache$(CURDIR)' GOFLAGS="$$($(GO) env GOFLAGS) -trimpath" $(LINT) run
	$(GO) vet -trimpath ./...
	shellcheck .ci/run $$(git ls-files '*.sh')
	mandoc -Tlint -Wwarning man/*.[1-9]

linter: $(LINT)

# Building it takes minutes, so conda-forge's build is taken where micromamba can get it.
$(LINT):
	micromamba create -qy -p '$(CURDIR)/$(LINT_PREFIX)' -c conda-forge golangci-lint=$(LINT_VERSION) || \
		GOBIN='$(CURDIR)/$(@D)' $(GO) install -trimpath github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)

# DuckDB is a peer in some benchmarks. One on the PATH comes first.
duckdb:
	@command -v duckdb >/dev/null || test -x $(DUCKDB_PREFIX)/bin/duckdb || \
		micromamba create -qy -p '$(CURDIR)/$(DUCKDB_PREFIX)' -c conda-forge duckdb-cli=$(DUCKDB_VERSION) || \
		echo 'DuckDB is left out: put duckdb on the PATH, or micromamba, which can get it' >&2

bench: duckdb ## measure speed beside other programs; BENCH=REGEX picks benchmarks
	PATH="$$PATH:$(CURDIR)/$(DUCKDB_PREFIX)/bin" $(GO) test -C internal/bench -trimpath -timeout 2h -benchtime 1x -run '^$$' -bench '$(BENCH)' -skip '^BenchmarkExperiment'

experiments: ## run the long measurements behind the defaults; BENCH=REGEX picks some
	$(GO) test -C internal/bench -trimpath -timeout 4h -benchtime 1x -run '^$$' -bench '^BenchmarkExperiment.*($(BENCH))'

# They are read from --help, so they need tools that run on this machine, whatever TARGET is.
completions: build
	$(GO) build $(BUILD) -o bin/ ./cmd/...
	$(GO) run -trimpath ./packaging/completions .tools/completions $(TOOLS:%=bin/%)

# put,MODE,FOLDER,FILES
put = install -d '$(ROOT)/$2' && install -m $1 $3 '$(ROOT)/$2'

install: completions ## install under DESTDIR and PREFIX (/usr/local)
	$(call put,755,bin,$(TOOLS:%=$(BIN)/%))
	$(call put,644,share/man/man1,man/*.1)
	$(call put,644,share/man/man5,man/*.5)
	$(call put,644,share/man/man7,man/*.7)
	$(call put,644,share/bash-completion/completions,.tools/completions/bash/*)
	$(call put,644,share/zsh/site-functions,.tools/completions/zsh/*)
	$(call put,644,share/fish/vendor_completions.d,.tools/completions/fish/*)
	packaging/unit.sh '$(prefix)' >.tools/ss-hub.service
	$(call put,644,share/systemd/user,.tools/ss-hub.service)
	$(call put,644,$(DOC),README.md CHANGELOG.md)
	cp -R examples '$(ROOT)/$(DOC)'
	chmod -R u=rwX,go=rX '$(ROOT)/$(DOC)'

uninstall: ## remove what install put there
	cd '$(ROOT)' && rm -rf $(DOC) && rm -f $(TOOLS:%=bin/%) $(PAGES:%=share/man/man?/%) \
		$(TOOLS:%=share/bash-completion/completions/%) $(TOOLS:%=share/zsh/site-functions/_%) \
		$(TOOLS:%=share/fish/vendor_completions.d/%.fish) share/systemd/user/ss-hub.service

dist: ## write tarballs and .deb files for PLATFORMS into dist/
	packaging/dist.sh '$(VERSION)' $(PLATFORMS)

clean: ## remove all that was built
	rm -rf bin dist .tools

help: ## list these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## /{printf "  make %-16s %s\n", $$1, $$2}' Makefile
