PYTHON ?= python3
CORES ?= all
BIN := .venv/bin
SYNC := $(BIN)/uv sync --frozen --inexact --compile-bytecode --all-extras

.PHONY: study install test lint benchmark

study: install
	$(BIN)/snakemake --cores $(CORES)

install: .venv/installed

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakemake --lint

benchmark: install
	$(SYNC) --group peers
	$(BIN)/python -m benchmarks

.venv/installed: pyproject.toml uv.lock
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/pip install --quiet uv==0.14.0; }
	$(SYNC) --python $(BIN)/python
	touch $@
