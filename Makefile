PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# Tests and notebooks run side by side, so each gets one thread.
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -ra -n auto --maxprocesses 8

.PHONY: book pdf lab test lint pytest nbval audit refresh bench

book: $(INSTALLED)
	$(BIN)/statnotes build

pdf: $(INSTALLED)
	$(BIN)/statnotes build --pdf

lab: $(INSTALLED)
	$(BIN)/statnotes lab

test: lint pytest nbval

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

pytest: $(INSTALLED)
	$(PYTEST) --dist worksteal

nbval: $(INSTALLED)
	$(PYTEST) --dist loadfile --nbval --nbval-current-env book/*.ipynb

audit: $(INSTALLED)
	$(BIN)/python -m tests.audit

refresh: $(INSTALLED)
	$(BIN)/statnotes refresh

bench: book
	$(BIN)/python -m pip install -q -r benchmarks/requirements.txt
	$(BIN)/python -m benchmarks
	$(BIN)/python -m benchmarks.sliders

$(INSTALLED): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "Python 3.15+ is needed: make PYTHON=python3.15")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q --disable-pip-version-check -r requirements.txt
	touch $@
