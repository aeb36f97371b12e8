# Programs on PATH win. scripts/tools.sh installs the rest here.
export PATH := $(PATH):$(CURDIR)/.tools/bin

CLUSTER := redis-server etcd kube-apiserver kube-controller-manager kubectl
OTHER_SERVERS := redis-server-6 redis-server-7 redis-server-8 valkey-server
# The last release. crates/testkit/src/released.rs names it too.
RELEASED := redleader-0ef2445
SIMULATE := cargo test --locked --release --package redleader-election --lib -- --nocapture

.PHONY: demo demo-sites static bench test test-api test-packages simulate simulate-without-rules faults lint tools

demo-sites: DEMO_FLAGS := --sites
demo demo-sites:
	scripts/tools.sh $(CLUSTER)
	cargo build --locked --release --bin redleader --example demo
	@exec "$${CARGO_TARGET_DIR:-target}/release/examples/demo" $(DEMO_FLAGS)

# Makes target/installed/bin/redleader, as the Dockerfile does.
static:
	RUSTFLAGS="-C target-feature=+crt-static" cargo install --locked --force --path . \
	  --profile static --target "$$(rustc --print host-tuple)" --root target/installed

# SECTIONS="handover lock" runs only those.
bench: static
	scripts/tools.sh $(CLUSTER) kube-scheduler etcdctl
	cargo bench --locked --bench suite -- --program target/installed/bin/redleader $(SECTIONS)

test: tools
	TEST_REDIS_SERVER=redis-server-8 cargo test --locked --workspace --no-fail-fast
	TEST_REDIS_SERVER=redis-server-7 cargo test --locked --workspace --no-fail-fast --lib --test election -- --skip sim::tests::seeds
	TEST_REDIS_SERVER=valkey-server cargo test --locked --workspace --no-fail-fast --lib --test election -- --skip sim::tests::seeds
	TEST_REDIS_SERVER=redis-server-8 cargo test --locked --bench suite -- --smoke

# The library's API is the same with the program's feature as without.
test-api:
	scripts/tools.sh cargo-semver-checks $(RELEASED)
	cargo semver-checks --baseline-root .tools/$(RELEASED) --release-type minor --only-explicit-features

test-packages: tools
	scripts/tools.sh buildah
	cargo test --locked --no-fail-fast --test packages

# Both take SEEDS=1000000 and FIRST_SEED=0.
simulate:
	$(SIMULATE) no_seed_breaks_a_promise

simulate-without-rules:
	$(SIMULATE) --ignored count_the_seeds

# Takes FAULT_SECONDS=600 and FAULT_SEED=0.
faults:
	scripts/tools.sh redis-server faketime
	cargo build --locked --example contender
	cargo test --locked --test faults -- --nocapture

tools:
	scripts/tools.sh $(CLUSTER) $(OTHER_SERVERS) faketime kube-scheduler etcdctl helm bwrap prometheus promtool haproxy $(RELEASED)

lint:
	scripts/tools.sh shellcheck actionlint
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --test packages -- -D warnings
	cargo clippy --locked --no-default-features -- -D warnings
	shellcheck scripts/*.sh charts/redleader/files/*.sh .ci/run
	actionlint
