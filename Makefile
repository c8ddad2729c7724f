PREFIX  ?= /usr/local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
SEEDS   ?= 200

SERVERS      := /var/tmp/rowrelay-servers-$(shell id -u)
LINT_VERSION := v2.15.0
LINT         := $(HOME)/.cache/rowrelay/golangci-lint-$(LINT_VERSION)/golangci-lint
# Every build tag that a Go file here asks for, but for the toolchain's own.
LINT_TAGS    := $(shell scripts/build-tags)
NFPM_VERSION := v2.45.2
NFPM         := $(HOME)/.cache/rowrelay/nfpm-$(NFPM_VERSION)/nfpm

# The programs under testenv/cmd and the tests under test run this binary.
WITH_BINARY := ROWRELAY_BIN=$(CURDIR)/bin/rowrelay

.PHONY: build build-race install dist lint demo demo-cluster servers servers-all clean
.PHONY: check check-units check-smoke test test-packages test-e2e test-binary
.PHONY: test-upgrade test-debezium test-versions test-large chaos bench fuzz-mirror verify-campaign

build:
	CGO_ENABLED=0 go build -ldflags '-X main.version=$(VERSION)' -o bin/rowrelay ./cmd/rowrelay

install: build
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install -m 755 bin/rowrelay '$(DESTDIR)$(PREFIX)/bin/rowrelay'

dist: $(NFPM)
	scripts/dist '$(VERSION)' '$(NFPM)'

$(NFPM):
	CGO_ENABLED=0 GOBIN=$(@D) go install github.com/goreleaser/nfpm/v2/cmd/nfpm@$(NFPM_VERSION)

# SCRATCH is where `make check` and `make test` keep servers and files. The campaigns and benchmarks measure times, and so use the disk.
SCRATCH ?= $(shell scripts/scratch-dir)
# `make lint` runs vet.
GO_TEST  = go test -vet=off -timeout 20m -exec 'env TMPDIR=$(SCRATCH) SERVERS_TMPDIR=$(SCRATCH) GORACE=atexit_sleep_ms=0'

# Under -short, testenv skips each test that asks for a server, a broker or the binary. Go's cache spares the unchanged packages.
# That cache sees neither the servers nor the binary, hence -count=1 everywhere else.
check:
	@scripts/install-servers postgresql mysql
	@$(MAKE) --no-print-directory --keep-going --jobs=2 check-units check-smoke

check-units: build
	CGO_ENABLED=0 $(GO_TEST) -short -parallel 8 ./...

check-smoke: build
	$(WITH_BINARY) CGO_ENABLED=0 $(GO_TEST) -count=1 ./test/e2e -run '^TestSmoke'

# The detector spares SQLite's translated C, which it would make many times slower. The linker may take generic code,
# such as sync.Map's, from those packages, so their atomics must stay calls that the detector sees.
# It needs cgo, with which Pebble would take another zstd than the binary's.
RACE := -race -tags pebblegozstd -gcflags='all=-dwarf=false' \
	-gcflags='modernc.org/...=-dwarf=false -race=false -d=checkptr=0,ssa/intrinsics/off'

build-race:
	CGO_ENABLED=1 go build $(RACE) -ldflags '-s -w' -o bin/rowrelay-race ./cmd/rowrelay

# The third part starts as soon as one of the first two has ended.
test: build build-race servers
	@scripts/install-servers chromium python pgbouncer postgis
	@$(MAKE) --no-print-directory --keep-going --jobs=2 --old-file=build --old-file=build-race test-packages test-e2e test-binary

test-packages: build
	$(WITH_BINARY) CGO_ENABLED=1 $(GO_TEST) -count=1 $(RACE) $(filter-out rowrelay/test/%,$(shell go list ./...))

test-e2e: build-race
	ROWRELAY_BIN=$(CURDIR)/bin/rowrelay-race CGO_ENABLED=0 $(GO_TEST) -count=1 ./test/e2e

test-binary: build
	$(WITH_BINARY) CGO_ENABLED=0 $(GO_TEST) -count=1 -p 1 $(filter-out rowrelay/test/e2e,$(shell go list ./test/...))

lint: $(LINT)
	@unformatted=$$(gofmt -l .) && test -z "$$unformatted" || { echo "gofmt would change:" $$unformatted; exit 1; }
	CGO_ENABLED=0 go vet -tags '$(LINT_TAGS)' ./...
	CGO_ENABLED=0 $(LINT) run --allow-serial-runners --build-tags '$(LINT_TAGS)' ./...

$(LINT):
	CGO_ENABLED=0 GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

demo: build
	@scripts/install-servers postgresql
	@$(WITH_BINARY) CGO_ENABLED=0 go run ./testenv/cmd/demo

demo-cluster: build
	@scripts/install-servers postgresql
	@$(WITH_BINARY) CGO_ENABLED=0 go run ./testenv/cmd/demo-cluster

# PART is a pattern of test names: see test/chaos/doc.go.
FAULTS   ?= 500
SEED     ?= 1
DURATION ?= 10m
PART     ?= .
chaos: build servers
	$(WITH_BINARY) CGO_ENABLED=0 go test -tags chaos -count=1 -timeout 0 -v ./test/chaos -run '$(PART)' \
		-faults $(FAULTS) -seed $(SEED) -duration $(DURATION)

# This builds the last release from the repository's history.
test-upgrade: build servers
	$(WITH_BINARY) CGO_ENABLED=0 go test -tags upgrade -count=1 -timeout 15m ./test/upgrade -run '$(PART)'

# RECORD=1 also writes what the real programs do to test/compat/testdata.
test-debezium: build servers
	@scripts/install-servers debezium
	$(WITH_BINARY) CGO_ENABLED=0 go test -tags debezium -count=1 -timeout 20m ./test/compat -run 'BesideDebezium/$(PART)' $(if $(RECORD),-record)

# PART is a pattern of benchmark names: see test/bench/doc.go.
ROUNDS ?= 3
SCALE  ?= 1
bench: build servers
	@scripts/install-servers sysbench debezium
	$(WITH_BINARY) CGO_ENABLED=0 go test -tags bench -timeout 0 ./test/bench -run '^$$' -bench '$(PART)' -benchtime 1x -rounds $(ROUNDS) -scale $(SCALE)

# FIRST_SEED=17 SEEDS=1 repeats one seed. PART is Histories or Setups.
FIRST_SEED ?= 1
fuzz-mirror: build servers
	@scripts/install-servers pgbouncer
	$(WITH_BINARY) CGO_ENABLED=0 go test -count=1 -timeout 0 -v ./test/e2e -run '^TestRandom$(PART)' -seeds $(SEEDS) -first-seed $(FIRST_SEED)

RUNS ?= 50
verify-campaign: build servers
	$(WITH_BINARY) CGO_ENABLED=0 go test -count=1 -timeout 0 -v ./test/e2e -run '^TestVerifyUnderLoad' -large -verify-runs $(RUNS) -planted-faults 100

# The tests under load, with tables and a pace that the race detector would make slow.
test-large: build servers
	$(WITH_BINARY) CGO_ENABLED=0 go test -count=1 -timeout 20m ./test/e2e -run 'TestWritesDuring|Under|TransfersSurvive' -large

test-versions: build servers-all
	$(WITH_BINARY) CGO_ENABLED=0 scripts/test-versions $(SERVERS)

servers:
	@scripts/install-servers postgresql mysql mariadb

servers-all:
	@scripts/install-servers postgresql-14 postgresql-17 postgresql-18 mysql-8.0 mysql-8.4 mysql-9 mariadb postgis

clean:
	rm -rf bin dist
