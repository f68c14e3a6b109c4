# Every target installs what it lacks into .tools/. Cargo always gets --workspace, so that features
# are unified and each dependency compiles once.

SHELL := bash
export PATH := $(CURDIR)/.tools/bin:$(PATH)
TARGET := $(if $(CARGO_TARGET_DIR),$(abspath $(CARGO_TARGET_DIR)),$(CURDIR)/target)
# --all-targets would also compile the libraries that have no unit tests a second time, as benchmarks.
EVERY_TARGET := --bins --tests --examples --bench '*'

.PHONY: run test lint quick-lints provider-lints build dist bench bench-packing simulate chaos fuzz screenshots sqlx islands helper
.NOTPARALLEL:

# Starts a demo installation. Flags go in ARGS: make run ARGS="--empty --nodes 4"
run: islands helper
	@scripts/install.sh postgres kubernetes provider fonts $(if $(findstring --real-node,$(ARGS)),node slurm)
	cargo build --workspace
	exec "$(TARGET)/debug/berth-server" dev $(ARGS)

# Rust is compiled through clippy here, so that one pass both lints it and builds the tests. What the tests need
# is downloaded meanwhile, and the provider is linted, which downloads much too.
test: export RUSTC_WORKSPACE_WRAPPER = clippy-driver
test: export CLIPPY_ARGS = --deny=warnings
test: export BERTH_SERVER = $(TARGET)/debug/berth-server
test: quick-lints islands helper
	@{ scripts/install.sh postgres kubernetes provider chromium node infiniband slurm registry helm neighbours fonts poppler focus && \
	  $(MAKE) provider-lints; } & \
	  cargo build --workspace $(EVERY_TARGET); built=$$?; wait $$! && exit $$built
	cargo test --workspace --no-fail-fast -- --test-threads 4
	$(MAKE) -C terraform-provider test
	cd playwright && npm test

lint: quick-lints provider-lints islands
	cargo clippy --workspace $(EVERY_TARGET) -- -D warnings

quick-lints:
	@scripts/install.sh linters checkers playwright python
	cargo fmt --all --check
	shellcheck scripts/*.sh .ci/run terraform-provider/tools/docs.sh lab/src/watchdog.sh lab/src/real_node/node.sh \
	  server/adapters/kubernetes/src/manifest/member.sh server/compute/src/training/slurm/*.sh deploy/*/*.sh deploy/debian/p*
	cargo-deny --log-level error check licenses sources
	cargo-machete >/dev/null || cargo-machete
	scripts/layers.sh
	actionlint .github/workflows/*.yml
	docker-compose --file deploy/containers/compose.yaml config --quiet
	ruff check --no-cache server && ruff format --no-cache --check server
	cd playwright && npm run lint

# They include the checks that the provider's client and docs are up to date.
provider-lints:
	@scripts/install.sh go tofu
	$(MAKE) -C terraform-provider lint

build: islands helper
	@scripts/install.sh go
	cargo build --workspace --release
	$(MAKE) -C terraform-provider build OUT="$(TARGET)/release/terraform-provider-berth"

# Leaves the packages, a tarball and the Helm chart in target/dist.
dist: build
	@scripts/install.sh helm
	rm -rf "$(TARGET)/dist"
	scripts/dist.sh "$(TARGET)/release" "$(TARGET)/dist"

bench: build
	@scripts/install.sh postgres kubernetes provider chromium node wrk
	cargo bench --workspace --bench '*'
	cd playwright && BERTH_SERVER="$(TARGET)/release/berth-server" npm run bench

# Repeats the published packing experiment: see docs/packing.md. It needs only the planner, so it builds only that.
bench-packing:
	$(if $(and $(NODES),$(PODS)),,$(error Usage: make bench-packing NODES=FILE PODS=FILE))
	@cargo run --release --package berth-planner --example packing -- "$$NODES" "$$PODS"

# docs/reliability.md explains these three, and their variables.
simulate: islands
	@scripts/install.sh postgres
	cargo test --workspace --test compute a_year_of -- --ignored --nocapture

chaos: islands
	@scripts/install.sh postgres kubernetes python
	cargo test --workspace --test system chaos -- --ignored --nocapture

FUZZ_CASES ?= 200000
fuzz: islands
	FUZZ_CASES=$(FUZZ_CASES) cargo test --workspace --tests fuzzed

# Rewrites the pictures in docs/images.
screenshots: islands helper
	@scripts/install.sh postgres kubernetes provider chromium fonts playwright
	cargo build --workspace
	cd playwright && BERTH_SERVER="$(TARGET)/debug/berth-server" npm run tour

# Rewrites .sqlx. Run it after changing a query or a migration.
sqlx: islands
	@scripts/install.sh postgres
	scripts/sqlx.sh

islands:
	@scripts/install.sh wasm
	@scripts/islands.sh

helper:
	@scripts/helper.sh
