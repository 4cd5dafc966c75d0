# `make help` lists the targets. build, run and test need only Go and make.

GO       ?= go
LISTEN   ?= 127.0.0.1:4242
FUZZTIME ?= 30s
# Flags for a benchmark scenario, such as ARGS='-hosts 120 -servers halite,victoria-metrics'.
ARGS     ?=
VERSION  ?= $(shell packaging/version.sh)

# Property tests repeat, unless this is 0.
export RAPID_SEED ?= 1

# Every binary is compiled alike, here and in e2e's TestMain. With cmd/halite/default.pgo, any other
# set of flags compiles all dependencies again; so would a test of cmd/halite, but for -pgo=off.
BUILD = CGO_ENABLED=0 $(GO) build -trimpath -ldflags '-s -X github.com/halitedb/halite/cli.stamp=$(VERSION)'
TEST  = $(GO) test -pgo=off

MODULES := $(dir $(wildcard go.mod */go.mod */*/go.mod */*/*/go.mod))

LINT_VERSION := v2.15.0
GOLANGCI     ?= $(CURDIR)/bin/golangci-lint-$(LINT_VERSION)/golangci-lint

# Where goroutines share state. The race detector slows the other packages' arithmetic tenfold.
CONCURRENT := ./bucket/... ./client ./cluster/activity ./cluster/relay ./ingest/... ./query/control ./query/promapi \
	./query/stepcache ./regions/... ./server/... ./tsdb/index ./tsdb/memstore ./tsdb/run ./tsdb/wal

.PHONY: build run test test-race test-e2e lint fuzz bench bench-all generate bench-query-more bench-lifecycle help
# Benchmarks must not share the machine.
.NOTPARALLEL:

build: ## Build ./halite
	$(BUILD) -o halite ./cmd/halite

run: build ## Build and start a server that stores its own metrics
	@echo "Halite keeps its data in ./halite-data; Ctrl-C stops it. In another terminal, try:"
	@echo
	@echo "    ./halite query 'process_resident_memory_bytes'"
	@echo "    curl 'http://$(LISTEN)/api/v1/query?query=go_goroutines'"
	@echo
	@echo "Prometheus can remote-write to http://$(LISTEN)/api/v1/write, and Grafana can use"
	@echo "http://$(LISTEN) as a Prometheus data source."
	@echo
	@exec ./halite serve --listen $(LISTEN) --self-monitor

test: ## Run the tests
	$(TEST) -timeout 10m ./...
	$(GO) -C bench test ./...

test-race: ## Test the concurrent packages under the race detector; needs a C compiler
	$(TEST) -race -timeout 15m $(CONCURRENT)

test-e2e: ## Install the peers and test the binary against them
	set -e; export TOOLS=$$(bench/peers.sh); export PATH="$$TOOLS:$$PATH"; \
		for install in $(wildcard e2e/tools/*.sh); do $$install; done; \
		$(TEST) -tags e2e -count=1 -timeout 15m ./e2e/...

lint: $(GOLANGCI) ## Run golangci-lint on every module
	set -e; for module in $(MODULES); do (cd $$module && $(GOLANGCI) run ./...); done

$(GOLANGCI):
	GOBIN=$(@D) $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

generate: ## Write the generated files again
	$(GO) generate ./...

fuzz: ## Run every fuzz target of every module for FUZZTIME (30s)
	@set -e; for module in $(MODULES); do for package in $$($(GO) -C $$module list -f '{{.Dir}}' ./...); do \
		for target in $$(sed -n 's/^func \(Fuzz[[:alnum:]_]*\)(.*/\1/p' $$package/*.go); do \
			echo "$$package: $$target"; \
			(cd $$package && $(TEST) -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1x); \
		done; \
	done; done

measure = peers=$$(bench/peers.sh all) && $(GO) -C bench run . $(1) -bin "$(CURDIR):$$peers" $(ARGS)

bench: bench-ingest bench-size bench-query bench-crash ## Measure Halite beside VictoriaMetrics and Prometheus

bench-all: build ## Run every scenario behind docs/performance.md, in about 35 minutes
	bench/all.sh $(ARGS)

bench-%: build
	$(call measure,$*)

bench-query-more: build
	$(call measure,query -jobs prometheus -queries queries-prometheus.tsv)

bench-lifecycle:
	$(GO) test -run '^$$' -bench Lifecycle -benchtime 1x -timeout 1h ./regions $(ARGS)

include cluster.mk
include web.mk
include grafana.mk
include dist.mk

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "make %-12s %s\n", $$1, $$2}' $(MAKEFILE_LIST)
	@echo "make bench-NAME   Run one scenario of bench/README.md"
