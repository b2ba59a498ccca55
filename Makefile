PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: demo docs test lint ui install

demo: $(READY)
	$(BIN)/fairopt run studies/adult.toml

ui: $(READY)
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

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
