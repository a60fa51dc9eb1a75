PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: run test dev

run: .venv/.run
	$(BIN)/biasvar serve --port $(PORT) --examples

test: dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 $(PYTEST_ARGS)

dev: .venv/.dev

$(BIN)/python:
	$(PYTHON) -m venv .venv

# An editable install copies the examples, so a change to them installs again.
SOURCES := pyproject.toml constraints.txt $(wildcard examples/*.json)

.venv/.run: $(SOURCES) | $(BIN)/python
	@echo "Installing biasvar into .venv"
	@$(INSTALL) -e .
	@touch $@

.venv/.dev: $(SOURCES) | $(BIN)/python
	@echo "Installing biasvar and its development tools into .venv"
	@$(INSTALL) -e ".[dev]"
	@touch $@ .venv/.run
