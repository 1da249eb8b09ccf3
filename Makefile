# Both `make run` and `make test` do their own set-up, in .venv.

PYTHON ?= python3
SPEC ?= examples/plate.toml
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --disable-pip-version-check --constraint requirements.txt

.PHONY: run test lint benchmarks

run: .venv/installed
	$(BIN)/sparserx run "$(SPEC)" -o out

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile -rfEs

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: .venv/installed-dev
	$(BIN)/python -m benchmarks

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("sparserx needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml requirements.txt | $(BIN)/pip
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: pyproject.toml requirements.txt | $(BIN)/pip
	$(INSTALL) --editable ".[dev]"
	touch .venv/installed $@
