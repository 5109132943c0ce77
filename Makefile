# Every target sets up .venv by itself. Pass overrides as ARGS="seed=1 out=DIR".
PYTHON ?= python3
# Installed first, so that you can choose the build: TORCH="torch --index-url https://download.pytorch.org/whl/cpu"
TORCH ?= torch==2.13.0
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: run reproduce-paper install test lint format docs bench ui

run: $(INSTALLED)
	$(BIN)/kanbench experiment=quick $(if $(TRIALS),tune.trials=$(TRIALS)) $(ARGS)

reproduce-paper: $(INSTALLED)
	$(BIN)/kanbench experiment=paper $(if $(TRIALS),tune.trials=$(TRIALS)) $(ARGS)

install: $(INSTALLED)

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

docs: $(INSTALLED)
	$(BIN)/python -m scripts.manual $(ARGS)

bench: $(INSTALLED)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[bench]"
	$(BIN)/python -m scripts.bench $(ARGS)

ui: $(INSTALLED)
	$(BIN)/kanbench ui $(ARGS)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(None if (3, 11) <= sys.version_info[:2] <= (3, 13) else "kanbench needs Python 3.11 to 3.13: try make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(TORCH)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	@echo "Compiling the engine's kernels"
	$(BIN)/python -c 'from kanbench.fitting.engine import warm_up; warm_up()'
	touch $@
