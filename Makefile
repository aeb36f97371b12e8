# Programs on PATH win. scripts/tools.sh installs the rest here.
export PATH := $(PATH):$(CURDIR)/.tools/bin

CLUSTER := redis-server etcd kube-apiserver kube-controller-manager kube-scheduler kubectl
OTHER_SERVERS := redis-server-6 redis-server-7 redis-server-8 valkey-server
QUICK_TOOLS := redis-server $(OTHER_SERVERS) faketime helm helm-docs bwrap openssl promtool
PYTHON_BIN := $(CURDIR)/.tools/python/bin
PYTHON_TOOLS := .tools/python/installed
NODE_TOOLS := clients/node/node_modules/.package-lock.json
SIMULATE := scripts/cargo-test.sh --locked --release --package redleader-election --lib -- --nocapture

# Tests spend most of their time waiting for leases, so many run at once even on two cores.
THREADS ?= 12
CLUSTER_THREADS ?= 8
# tests/main.rs has the rule.
NEEDS_CONTROL_PLANE := controller:: sites:: ::cluster::
# These take a minute or two each, so `make check` leaves them to `make test`.
SLOW_FAULTS := faults::failovers:: faults::moving_address::
SLOW_MODEL := small_bounds counterexample
# Of each pair, the first keeps the processor busy. It gives way to the second, which has real leases to renew.
SIDE_BY_SIDE = $(MAKE) --jobs=2 --output-sync --no-print-directory
# With --workspace throughout, every run uses one build.
TEST := cargo test --locked --workspace --no-fail-fast
FILTERED := scripts/cargo-test.sh --locked --workspace --no-fail-fast
END_TO_END := $(FILTERED) --test end_to_end --
TEST_ELECTION := $(FILTERED) --lib --test end_to_end -- --test-threads=$(THREADS) \
  election:: sim::tests::differential
test test-quick test-units test-without-cluster test-slow-faults nightly: export TEST_REDIS_SERVER := redis-server-8

.PHONY: demo demo-sites static bench check test test-quick test-units test-without-cluster test-model \
  test-slow-faults nightly test-other-servers test-upgrade test-packages test-nodes model simulate \
  simulate-without-rules simulate-permits faults faults-ticks moves lint tools clients docs release audit \
  check-web-links

demo-sites: DEMO_FLAGS := --sites
demo demo-sites:
	scripts/tools.sh $(CLUSTER)
	cargo build --locked --release --bin redleader --example demo
	@exec "$${CARGO_TARGET_DIR:-target}/release/examples/demo" $(DEMO_FLAGS)

# Makes target/installed/bin/redleader, as the Dockerfile does.
static:
	RUSTFLAGS="-C target-feature=+crt-static" cargo install --locked --force --path . \
	  --profile static --target "$$(rustc --print host-tuple)" --root target/installed

# Writes target/dist. IMAGE and RUNBOOK_URL become the packaged chart's defaults.
release: static clients
	scripts/tools.sh helm cargo-cyclonedx
	scripts/release.sh

audit:
	scripts/tools.sh cargo-deny
	cargo deny --locked check

check-web-links:
	scripts/tools.sh lychee
	ONLINE=1 scripts/check-links.sh

docs:
	scripts/tools.sh helm-docs
	REWRITE_DOCS=1 $(FILTERED) --bins --test end_to_end -- the_manual_is_generated

# SECTIONS="handover lock" runs only those.
bench: static clients
	scripts/tools.sh $(CLUSTER) etcdctl
	cargo bench --locked --bench suite -- --program target/installed/bin/redleader $(SECTIONS)

check: lint test-quick

test: tools test-quick
	$(END_TO_END) --test-threads=$(CLUSTER_THREADS) $(NEEDS_CONTROL_PLANE)
	$(SIDE_BY_SIDE) test-model test-slow-faults

# What repeats `make test` on other servers, on the packages, or for longer.
nightly: tools test-other-servers test-upgrade test-packages moves
	$(MAKE) simulate SEEDS=2000
	$(TEST) --bench suite -- --smoke
	$(FILTERED) --test nodes -- every_sample_has_a_check

test-quick: clients
	scripts/tools.sh $(QUICK_TOOLS)
	$(TEST) --no-run
	$(SIDE_BY_SIDE) test-units test-without-cluster

test-units:
	nice $(FILTERED) --lib --bins -- $(addprefix --skip=,$(SLOW_MODEL))
	MAKEFLAGS= nice $(TEST) --doc -- --test-threads=$(THREADS)

test-without-cluster:
	NO_CONTROL_PLANE=1 $(END_TO_END) --test-threads=$(THREADS) \
	  $(addprefix --skip=,$(NEEDS_CONTROL_PLANE) $(SLOW_FAULTS))

test-model:
	nice $(FILTERED) --lib -- $(SLOW_MODEL)

test-slow-faults:
	$(END_TO_END) --test-threads=$(THREADS) $(SLOW_FAULTS)

test-other-servers: tools
	TEST_REDIS_SERVER=redis-server-7 $(TEST_ELECTION)
	TEST_REDIS_SERVER=valkey-server $(TEST_ELECTION)

# It builds the last release from its commit, so it needs the Git history.
test-upgrade: export RELEASED := redleader-c03d906
test-upgrade:
	scripts/tools.sh $(CLUSTER) faketime $(RELEASED)
	$(TEST) --test upgrade -- --test-threads=$(CLUSTER_THREADS)
	$(END_TO_END) stored::

test-packages: tools release
	scripts/tools.sh buildah
	$(TEST) --test packages

# It needs root. Each test's virtual machines and control plane get a network namespace of their own.
NODE_TESTS ?= singleton:: guard::a_guarded_program_never guard::a_guarded_program_outlasts workloads_follow
test-nodes: static
	@command -v qemu-system-x86_64 && command -v mmdebstrap && command -v ip || \
	  { echo "make test-nodes needs: apt-get install qemu-system-x86 mmdebstrap iproute2"; exit 1; }
	scripts/tools.sh $(CLUSTER) helm buildah coredns
	scripts/node-disk.sh
	$(TEST) --test nodes --no-run
	set -e; for test in $(NODE_TESTS); do \
	  unshare --net $(FILTERED) --offline --test nodes -- --nocapture $$test; done

model:
	cargo test --locked --release --package model -- --include-ignored --nocapture --test-threads=1

# Each takes SEEDS=1000000 and FIRST_SEED=0. ONLY=a_tick_twice picks a promise by its test's name.
simulate:
	$(SIMULATE) $(or $(ONLY),seeds::no_seed)

simulate-without-rules:
	$(SIMULATE) --ignored count_the_seeds

simulate-permits:
	scripts/cargo-test.sh --locked --release --package redleader-controller --lib -- --nocapture permit::sim::seeds

# Takes FAULT_SECONDS=600, FAULT_SEED=0 and FAULT_MOVES=200.
faults: export FAULT_MOVES ?= 200
faults: clients
	scripts/tools.sh redis-server valkey-server faketime
	cargo build --locked --example contender
	scripts/cargo-test.sh --locked --test end_to_end -- --include-ignored --nocapture --test-threads=$(THREADS) faults::

faults-ticks:
	scripts/tools.sh redis-server faketime
	FAULT_SECONDS=1300 FAULT_TICKS=1000 $(END_TO_END) --nocapture --test-threads=$(THREADS) \
	  faults::ticks:: faults::slots::

# Every fault in both modes. It takes MOVE_SEED=0.
moves:
	scripts/tools.sh $(CLUSTER)
	MOVE_CASES=100 $(END_TO_END) --nocapture sites::interrupted_moves::

tools: clients
	scripts/tools.sh $(QUICK_TOOLS) $(CLUSTER) etcdctl prometheus haproxy

# The clients' packages, in target/clients. Tests run them as installed.
clients: $(PYTHON_TOOLS) $(NODE_TOOLS)
	rm -rf target/clients
	.tools/python/bin/python -m build --quiet --no-isolation --outdir target/clients clients/python
	cd clients/node && npm pack --silent --pack-destination ../../target/clients

$(PYTHON_TOOLS): clients/python/requirements-dev.txt
	scripts/tools.sh python3
	python3 -m venv --clear .tools/python
	.tools/python/bin/pip install --quiet --requirement $<
	touch $@

$(NODE_TOOLS): clients/node/package-lock.json
	scripts/tools.sh node npm
	cd clients/node && npm ci --silent --ignore-scripts

lint: $(PYTHON_TOOLS) $(NODE_TOOLS)
	scripts/tools.sh shellcheck actionlint lychee
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --test packages --test nodes --test upgrade -- -D warnings
	cargo clippy --locked --no-default-features -- -D warnings
	cargo test --locked --quiet --package imports
	shellcheck scripts/*.sh charts/redleader/files/*.sh tests/nodes/*.sh .ci/run
	actionlint
	scripts/check-links.sh
	cd clients/python && $(PYTHON_BIN)/ruff check --quiet && $(PYTHON_BIN)/ruff format --check --quiet && $(PYTHON_BIN)/mypy
	cd clients/node && npm run --silent lint
