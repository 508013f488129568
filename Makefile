ifeq ($(OS),Windows_NT)
$(error On Windows, use the commands in docs/install.md)
endif

PYTHON ?= python3
VENV ?= .venv
# Where `make serve` keeps records and checks. With `make serve PROJECT=`, it stores nothing.
PROJECT ?= $(or $(WILDKEY_PROJECT),projects/default)
BIN = $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: serve install test lint

serve: install
	WILDKEY_PROJECT="$(PROJECT)" $(BIN)/wildkey serve $(ARGS)

install: $(VENV)/installed

test: $(VENV)/installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadgroup $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Wildkey. torch is large, so the first time takes some minutes."
	$(INSTALL) '.[cpu]'
	$(BIN)/python -m compileall -q app offline_training
	touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(INSTALL) '.[cpu,dev,bioclip,ray]'
	touch $@
