PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# The tests' reference, and the way to a GPU. Without lean.cmake it takes four times as long to compile.
LEAN := CMAKE_ARGS="-DLLAVA_BUILD=OFF -DCMAKE_PROJECT_llama_cpp_INCLUDE='$(CURDIR)/lean.cmake' $(CMAKE_ARGS)"
INSTALL := $(LEAN) $(PIP) --editable
# The tests start keytune many times, so it pays to keep its bytecode.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile
# Compiled once for all clones, as pip would keep a wheel that it has built.
export KEYTUNE_BUILD_DIR ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/keytune-build
TUNED := build/demo.gguf
TRY := $(BIN)/pytest -q packaging/tests
SYSTEMS := linux-x86_64 linux-aarch64 windows-x86_64

.PHONY: demo install ggml test test-slow test-all lint docs bench package archives

demo: install
	@mkdir -p build
	@$(BIN)/keytune tune examples/messages.txt -o $(TUNED) --force
	@for text in "see you at the" "running a bit" "no"; do \
		echo; echo "\"$$text ...\""; \
		before=$$($(BIN)/keytune predict "$$text") && echo "  before:" $$before || exit; \
		after=$$($(BIN)/keytune predict "$$text" --model $(TUNED)) && echo "  after: " $$after || exit; \
	done

install: $(VENV)/.base

# Compiles llama-cpp-python with CMAKE_ARGS, for a GPU. pip's cache would hand back the earlier build.
ggml: install
	$(LEAN) $(PIP) --force-reinstall --no-deps --no-cache-dir $$(grep -m1 -o 'llama-cpp-python==[0-9.]*' pyproject.toml)

test: $(VENV)/.with-test
	$(PYTEST) -m "not slow"

test-slow: $(VENV)/.with-test $(VENV)/generator
	$(PYTEST) -m slow

test-all: test test-slow

lint: $(VENV)/.with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/lint-imports --no-cache

docs: $(VENV)/.with-test
	$(BIN)/python docs/generate.py

package: $(VENV)/.with-package
	rm -rf dist
	wheel=$$($(BIN)/python packaging/build_wheel.py) && $(TRY) --package="$$wheel"

# Each system's wheel, and its archive with Python inside. docs/releasing.md lists the tools.
archives: $(SYSTEMS:%=archive-%)

archive-%: $(VENV)/.with-package
	wheel=$$($(BIN)/python packaging/build_wheel.py $*) && $(BIN)/python packaging/build_archive.py "$$wheel"

# Under Wine or qemu-user, if the archive is another system's.
try-%: archive-%
	$(TRY) --package="$$(ls -t dist/keytune-*-$*.* | head -1)"

bench: $(VENV)/.with-bench
	$(BIN)/python benchmarks/speed.py

$(VENV)/.base: pyproject.toml hatch_build.py adapters/keytune/ggml/builds.py \
		$(wildcard adapters/keytune/ggml/ops/*.[ch] packaging/native/*)
	@echo "Installing into $(VENV). The first time, this compiles ggml: two or three minutes on two cores."
	@test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	@$(INSTALL) .
	@touch $@

$(VENV)/.with-%: $(VENV)/.base
	@echo "Installing the $* tools."
	@$(INSTALL) ".[$*]"
	@touch $@

# The generator of API clients needs an older typer than keytune does, so it lives apart.
$(VENV)/generator: | $(VENV)/.base
	@$(PYTHON) -m venv $@
	@$@/bin/python -m pip install --quiet --disable-pip-version-check "openapi-python-client>=0.29,<0.30"
