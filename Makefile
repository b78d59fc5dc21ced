export CGO_ENABLED ?= 0
# The packages that have tests with the build tag programs.
WITH_PROGRAMS = $(shell grep -rl --include='*_test.go' '^//go:build programs' --exclude-dir=bench ./e2e ./internal | sed 's|/[^/]*$$||' | sort -u)
GORELEASER ?= .tools/release/bin/goreleaser

.PHONY: build generate test race race-core lint sdk-check programs smoke test-programs test-e2e chaos chaos-planted soak fuzz bench release-check

build:
	go build -o bin/errand ./cmd/errand

# With GOFLAGS=-tags=programs it also rewrites what needs PostgreSQL.
generate:
	go test -count 1 -run Golden ./e2e -update
	go test -count 1 -run Golden ./internal/frontend/manual ./internal/model -update

test:
	go test ./...

# SQLite and QuickJS are generated code, which the race detector would make slow to build and to run. SQLite's
# driver stays in: the linker may give everyone its copy of sync.Map, and an unchecked one causes false alarms.
GENERATED = modernc.org/sqlite/lib modernc.org/lib...
TEST_RACE = CGO_ENABLED=1 go test -race $(foreach package,$(GENERATED),'-gcflags=$(package)=-race=false -dwarf=false')

race:
	$(TEST_RACE) -timeout 60m ./...

# What runs concurrently in one process.
race-core:
	$(TEST_RACE) ./internal/engine ./internal/daemon/store/... ./internal/git/isolate ./internal/support/proc ./internal/frontend/mcp ./internal/settings/config/...

lint:
	go vet -tags programs ./...
	golangci-lint run --build-tags programs ./...
	actionlint

# Holds our model requests and the scripted model against the providers' SDKs, which are quicker to build unoptimised.
QUICK_SDKS = $(foreach maker,anthropics openai,'-gcflags=github.com/$(maker)/...=-N -l -dwarf=false')

sdk-check: export GOFLAGS += -tags=sdks -vet=off $(QUICK_SDKS)
sdk-check:
	go test ./internal/model/sdkcheck
	golangci-lint run --fast-only --build-tags sdks ./internal/model/sdkcheck

programs:
	scripts/install-programs
	go list -deps -test -tags programs ./... >/dev/null # fetches modules while there is a network

# One package at a time, so that the chaos run does not starve the tests of another.
# Real agents spend much of their time waiting, so three fit on two cores.
TEST_WITH_PROGRAMS = scripts/with-programs go test -p 1 -parallel 3 -count 1 -timeout 30m -tags programs

# One test for each real program.
smoke: programs
	$(TEST_WITH_PROGRAMS) -run '^TestSmoke' $(WITH_PROGRAMS)

# What CI runs: test-e2e, less the long run of a cluster under faults, and with one of the seven agents in most tests.
test-programs: programs
	$(TEST_WITH_PROGRAMS) -short -run '^Test(Smoke|Real)' -skip '^TestRealThreeNodesKeepThePromisesThroughFaults$$' $(WITH_PROGRAMS)

# Every test that needs a real program.
test-e2e: programs
	$(TEST_WITH_PROGRAMS) -run '^Test(Smoke|Real)' $(WITH_PROGRAMS)

# docs/testing.md describes these three. A SEED of 0 picks one.
SEED ?= 0
KILLS ?= 1000
LENGTH ?= 5m
STORE ?= sqlite
LONG_RUN = cd e2e/chaos && ../../scripts/with-programs go test -count 1 -timeout 0 -tags programs -seed $(SEED) -store $(STORE)

chaos:
	$(LONG_RUN) -run '^TestChaos$$' -kills $(KILLS)

chaos-planted:
	$(LONG_RUN) -run '^TestChaosCatchesPlantedFaults$$'

soak:
	$(LONG_RUN) -run '^TestSoak$$' -length $(LENGTH)

# Every fuzz target, for FUZZTIME each (default 10s).
fuzz:
	scripts/fuzz

# Every benchmark, or those that match BENCH.
BENCH ?= .
bench: programs
	scripts/with-programs scripts/bench '$(BENCH)'

# Builds a snapshot of a release in dist, and installs it. See docs/releasing.md.
release-check: $(GORELEASER)
	$(GORELEASER) release --snapshot --clean --parallelism 1 --timeout 2h
	go test -count 1 -timeout 1h -tags programs -run '^TestRelease' ./e2e

.tools/release/bin/goreleaser:
	micromamba create --yes --quiet --prefix $(CURDIR)/.tools/release --override-channels --channel conda-forge goreleaser=2.11.2
