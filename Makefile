# The tests need cvxpy, whose OSQP has no build for a later Python than .python-version names.
PYTHON ?= $(firstword $(shell command -v python$$(cat .python-version)) python3)
BIN := .venv/bin
PRODUCT := .venv/.product
READY := .venv/.installed
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo docs test lint ui install

demo: $(PRODUCT)
	$(BIN)/fairopt run studies/adult.toml

ui: $(PRODUCT)
	$(BIN)/fairopt ui

docs: $(READY)
	$(BIN)/mkdocs build --strict

# One thread each, since two test processes share the cores.
test: $(READY)
	$(BIN)/python -m compileall -q fairopt
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(READY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

$(PRODUCT): pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

$(READY): pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[dev]"
	touch $@ $(PRODUCT)
