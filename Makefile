# A front for CMake. Everything is built under build/.
JOBS ?= $(shell nproc)
PREFIX ?= /usr/local
MAKEFLAGS += --no-print-directory

# $(call build,FOLDER,CMAKE OPTIONS). A new folder gets Ninja if there is one, which is faster.
generator = $$(command -v ninja >/dev/null && echo Ninja || echo Unix Makefiles)
build = CMAKE_GENERATOR=$${CMAKE_GENERATOR:-$(generator)} \
  cmake -S . -B $(1) $(CMAKE_FLAGS) $(2) >/dev/null && cmake --build $(1) -j $(JOBS)
check = cd $(1) && ctest -j $(JOBS) --output-on-failure --no-tests=error

.PHONY: all install package test test-platforms soak abi-baseline lint clean

all:
	$(call build,build)

# DESTDIR reaches CMake through the environment.
install: all
	cmake --install build --prefix "$(PREFIX:~/%=$(HOME)/%)"

package:
	scripts/install-packages build package
	$(call build,build)
	scripts/package build build/packages

test:
	scripts/install-packages build test
	$(call build,build,-DTARN_TESTS=ON)
	$(call check,build)
	$(call build,build/asan,-DTARN_TESTS=ON -DTARN_SANITIZE=address$(comma)undefined)
	$(call check,build/asan)
	$(call build,build/tsan,-DTARN_TESTS=ON -DTARN_SANITIZE=thread)
	$(call check,build/tsan)

test-platforms:
	JOBS=$(JOBS) tests/platforms/run $(PLATFORMS)

abi-baseline: all
	tests/abi/check build/lib --refresh

soak:
	scripts/install-packages build soak
	$(call build,build) --target tarn_malloc_shared
	tests/soak/run build/lib/libtarn-malloc.so $(SOAK_PARTS)

lint:
	scripts/install-packages build test bench lint
	scripts/lint

.PHONY: demo bench bench-build bench-instructions bench-latency bench-soak bench-scaling bench-faces
.PHONY: bench-locks bench-profile bench-survivors bench-strides bench-start bench-shares bench-calls
.PHONY: bench-control

demo:
	scripts/install-packages build demo
	$(call build,build) --target tarn_malloc_shared
	scripts/demo

# See docs/benchmarks.md. PEERS replaces the rivals, and BENCH_FLAGS goes to the benchmark.
PEERS ?= $$(bench/peers build/peers)
results = build/bench/results
against_peers = peers="$(PEERS)" && bench/$(1) $(BENCH_FLAGS) tarn=build/lib/libtarn-malloc.so $$peers

bench-build:
	scripts/install-packages build bench
	$(call build,build,-DTARN_BENCHMARKS=ON) --target tarn_malloc_shared malloc_benchmarks

bench: bench-build
	$(call against_peers,compare --json $(results)/compare.json)
	bench/report table $(results)/compare.json >$(results)/compare.md
	bench/report chart $(results)/compare.json >$(results)/compare.svg

bench-soak: bench-build
	$(call against_peers,soak --json $(results)/soak.json)
	bench/report soak $(results)/soak.json >$(results)/soak.svg

bench-survivors: bench-build
	scripts/install-packages survivors
	$(call against_peers,held --json $(results)/survivors.json)
	bench/report held $(results)/survivors.json >$(results)/survivors.svg

bench-calls bench-instructions bench-latency bench-scaling bench-strides bench-start: bench-build
	$(call against_peers,$(@:bench-%=%))

bench-locks bench-profile bench-control bench-shares: bench-build
	bench/$(@:bench-%=%) $(BENCH_FLAGS) build/lib/libtarn-malloc.so

bench-faces:
	scripts/install-packages build bench
	$(call build,build,-DTARN_BENCHMARKS=ON)
	for program in build/bench/bin/bench_*; do $$program $(BENCH_FLAGS) || exit; done

clean:
	rm -rf build

comma := ,
