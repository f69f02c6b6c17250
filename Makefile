# `demo`, `test` and `bench` first install what is missing (see scripts/setup).

CARGO := scripts/cargo
BUILD := $(or $(CARGO_TARGET_DIR),target)
LXOPT := $(BUILD)/release/lxopt
BENCH := $(BUILD)/release/lxopt-bench
LIT = $(shell llvm-config-22 --bindir 2>/dev/null || llvm-config --bindir)/lit

.PHONY: build demo test examples bench isl docs lint deb fuzz

build:
	@scripts/setup build
	$(CARGO) build --release --workspace

demo: build
	@printf '\n== Figure 1 of Torres et al., and its accesses on 4 processors\n'
	$(LXOPT) --print-locality=procs=4 examples/figure1.ir
	@printf '\n== The same nest, aligned with its data\n'
	$(LXOPT) --align --hnf-codegen --guard-elim --print-locality=procs=4 examples/figure1.ir
	@printf '\n== A 1000 x 1000 matrix product: lxopt -O3 against the C compilers at -O3\n'
	@scripts/setup peers
	$(BENCH) --peers=gcc,clang --runs=1 ir/matmul

test:
	@scripts/setup build peers test
	$(CARGO) build --workspace --all-targets
	$(CARGO) test --workspace
	LXOPT=$(BUILD)/debug/lxopt $(firstword $(wildcard $(LIT)) lit) -sv test

# The Rust examples are built as a user's crates would be, with the versions that lxopt has locked.
examples:
	@scripts/setup build
	cp Cargo.lock examples/
	$(CARGO) test --manifest-path examples/Cargo.toml --target-dir $(BUILD)

deb: build
	@scripts/setup deb
	scripts/deb $(BUILD)/release $(BUILD)

# For example: make fuzz SECONDS=3600 TARGETS=ir
fuzz:
	@scripts/setup build peers
	scripts/fuzz $(or $(SECONDS),60) $(TARGETS)

# For example: make bench ARGS='--fp=strict conv2d'
bench: build
	@scripts/setup peers bench
	$(BENCH) $(ARGS)

# Compares the sets, the dependences and their speed with isl's.
isl: build
	@scripts/setup isl
	scripts/against-isl $(BUILD)/release $$(find bench/kernels -name '*.ir' -o -name '*.c' ! -path '*/ir/*' | sort)

docs:
	@scripts/setup build
	$(CARGO) build -p lxopt
	$(BUILD)/debug/lxopt --list-passes=markdown > docs/passes.md

lint:
	@scripts/setup build lint
	$(CARGO) fmt --all --check
	$(CARGO) clippy --workspace --all-targets -- -D warnings
