PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# uv downloads while it compiles, but it reads none of pip's settings, such as a folder of wheels.
UV := $(BIN)/uv --quiet
UV_PIP := $(UV) pip install $(PIP_FIND_LINKS:%=--find-links=%)
# The tests' reference, and the way to a GPU. Without lean.cmake it takes four times as long to compile.
LEAN := CMAKE_ARGS="-DLLAVA_BUILD=OFF -DCMAKE_PROJECT_llama_cpp_INCLUDE='$(CURDIR)/lean.cmake' $(CMAKE_ARGS)"
BUILD_INPUTS := pyproject.toml hatch_build.py adapters/keytune/ggml/builds.py \
	$(wildcard adapters/keytune/ggml/ops/*.[ch] packaging/native/*)
# The tests start keytune many times, so it pays to keep its bytecode.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist worksteal
# Compiled once for all clones, as pip would keep a wheel that it has built.
export KEYTUNE_BUILD_DIR ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/keytune-build
TUNED := build/demo.gguf
TRY := $(BIN)/pytest -q packaging/tests
SYSTEMS := linux-x86_64 linux-aarch64 windows-x86_64

.PHONY: demo install tools ggml test test-slow test-emulated test-all lint docs bench package archives trial

demo: install
	@mkdir -p build
	@$(BIN)/keytune tune examples/messages.txt -o $(TUNED) --force
	@for text in "see you at the" "running a bit" "no"; do \
		echo; echo "\"$$text ...\""; \
		before=$$($(BIN)/keytune predict "$$text") && echo "  before:" $$before || exit; \
		after=$$($(BIN)/keytune predict "$$text" --model $(TUNED)) && echo "  after: " $$after || exit; \
	done

install: $(VENV)/.base

tools: $(VENV)/.tools

# Compiles llama-cpp-python with CMAKE_ARGS, for a GPU. pip's cache would hand back the earlier build.
ggml: install
	$(LEAN) $(PIP) --force-reinstall --no-deps --no-cache-dir $$(grep -m1 -o 'llama-cpp-python==[0-9.]*' pyproject.toml)

test: tools
	$(PYTEST) -m "not slow and not emulated"

test-slow: tools
	$(PYTEST) -m "slow and not emulated"

test-emulated: tools
	$(PYTEST) -m emulated

test-all: test test-slow test-emulated

lint: tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/lint-imports --no-cache

docs: tools
	$(BIN)/python docs/generate.py

package: tools
	rm -rf dist
	wheel=$$($(BIN)/python packaging/build_wheel.py) && $(TRY) --package="$$wheel"

# Each system's wheel, and its archive with Python inside. packaging/README.md lists the tools.
archives: $(SYSTEMS:%=archive-%)

archive-%: tools
	wheel=$$($(BIN)/python packaging/build_wheel.py $*) && $(BIN)/python packaging/build_archive.py "$$wheel"

# Under Wine or qemu-user, if the archive is another system's.
try-%: archive-%
	$(TRY) --package="$$(ls -t dist/keytune-*-$*.* | head -1)"

# All that needs an emulator. Commit the record that it leaves, or .ci/run does this again.
trial: tools
	$(BIN)/python packaging/trial.py run

bench: tools
	@$(UV_PIP) --python $(BIN)/python --requirements pyproject.toml --extra bench
	$(BIN)/python benchmarks/speed.py

$(BIN)/python:
	@$(PYTHON) -m venv $(VENV)

# With pip alone, since uv has no build for Android.
$(VENV)/.base: $(BUILD_INPUTS) | $(BIN)/python
	@echo "Installing into $(VENV). The first time, this compiles ggml: two or three minutes on two cores."
	@$(PIP) --editable .
	@touch $@

# The generator of API clients needs an older typer than keytune does, so it lives apart.
$(VENV)/.tools: $(BUILD_INPUTS) | $(BIN)/python
	@echo "Installing into $(VENV), with the tools. The first time, this compiles ggml and llama.cpp."
	@$(PIP) uv
	@$(LEAN) $(UV_PIP) --python $(BIN)/python --editable ".[lint,package,test]"
	@$(UV) venv --allow-existing --python $(BIN)/python $(VENV)/generator
	@$(UV_PIP) --python $(VENV)/generator/bin/python "openapi-python-client>=0.29,<0.30"
	@touch $(VENV)/.base $@
