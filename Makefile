PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := CMAKE_ARGS="-DLLAVA_BUILD=OFF -DCMAKE_PROJECT_llama_cpp_INCLUDE='$(CURDIR)/lean.cmake' $(CMAKE_ARGS)" \
	$(BIN)/python -m pip install --quiet --disable-pip-version-check
INSTALL := $(PIP) --editable
# The tests start keytune many times, so it pays to keep its bytecode.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile
TUNED := build/demo.gguf

.PHONY: demo install ggml test test-slow test-all lint docs bench package

demo: install
	@mkdir -p build
	@$(BIN)/keytune tune examples/messages.txt -o $(TUNED)
	@for text in "see you at the" "running a bit" "no"; do \
		echo; echo "\"$$text ...\""; \
		before=$$($(BIN)/keytune predict "$$text") && echo "  before:" $$before || exit; \
		after=$$($(BIN)/keytune predict "$$text" --model $(TUNED)) && echo "  after: " $$after || exit; \
	done

install: $(VENV)/.base

# Compiles ggml again, with CMAKE_ARGS. pip's cache would hand back the earlier build.
ggml: install
	$(PIP) --force-reinstall --no-deps --no-cache-dir $$(grep -o 'llama-cpp-python==[0-9.]*' pyproject.toml)

test: $(VENV)/.with-test
	$(PYTEST) -m "not slow"

test-slow: $(VENV)/.with-test $(VENV)/generator
	$(PYTEST) -m slow

test-all: test test-slow

lint: $(VENV)/.with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: $(VENV)/.with-test
	$(BIN)/python docs/generate.py

package: $(VENV)/.with-package
	rm -rf dist && $(BIN)/python -m build
	$(BIN)/python tests/installed.py dist/*.whl

bench: $(VENV)/.with-bench
	$(BIN)/python benchmarks/speed.py

$(VENV)/.base: pyproject.toml hatch_build.py $(wildcard $(addprefix adapters/keytune/ggml/,builds.py ops/*.[ch]))
	@echo "Installing into $(VENV). The first time, this compiles ggml: two to four minutes on two cores."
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
