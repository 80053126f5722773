# A front for CMake. Everything is built under build/.
JOBS ?= $(shell nproc)
MAKEFLAGS += --no-print-directory

# $(call build,FOLDER,CMAKE OPTIONS)
build = cmake -S . -B $(1) $(CMAKE_FLAGS) $(2) >/dev/null && cmake --build $(1) -j $(JOBS)
check = cd $(1) && ctest --output-on-failure --no-tests=error

.PHONY: all test lint clean

all:
	$(call build,build)

test:
	scripts/install-packages build test
	$(call build,build,-DTARN_TESTS=ON)
	$(call check,build)
	$(call build,build/asan,-DTARN_TESTS=ON -DTARN_SANITIZE=address$(comma)undefined)
	$(call check,build/asan)
	$(call build,build/tsan,-DTARN_TESTS=ON -DTARN_SANITIZE=thread)
	$(call check,build/tsan)

lint:
	scripts/install-packages build test lint
	scripts/lint

clean:
	rm -rf build

comma := ,
