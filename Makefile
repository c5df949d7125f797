PYTHON ?= python3
BIN := .venv/bin

.PHONY: run demo test lint benchmark pins

run: .venv/installed
	$(BIN)/turnlight serve $(ARGS)

demo: .venv/installed
	$(BIN)/turnlight demo $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	TURNLIGHT_HOME=.venv/lint-home $(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed-dev
	$(BIN)/python -m tests.benchmarks $(ARGS)

# Records the versions now installed.
pins: .venv/installed-dev
	$(BIN)/pip freeze --exclude-editable > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "Turnlight needs Python 3.15 or later; try make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@ .venv/installed
