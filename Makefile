# Needs only Python 3.11 or later. Everything is installed under .venv.
PYTHON ?= python3
PORT ?= 8000
BIN = .venv/bin
PIP = -m pip install --quiet --disable-pip-version-check

.PHONY: run install test lint bench sam

run: install
	$(BIN)/waypost serve --port $(PORT) $(if $(STORE),--store "$(STORE)")

install: .venv/run

test: .venv/dev
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile --quiet $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev .venv/bench
	$(BIN)/python -m tests.benchmarks $(ARGS)

# sam pins its own versions of our dependencies, so it gets an environment to itself.
sam: .venv-sam/installed

.venv-sam/installed: requirements/sam.txt
	$(PYTHON) -m venv .venv-sam
	.venv-sam/bin/python $(PIP) --requirement $<
	touch $@

.venv/run: requirements/run.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Waypost needs Python 3.11 or later. Try: make run PYTHON=python3.13")'
	$(PYTHON) -m venv .venv
	$(BIN)/python $(PIP) --requirement $< --editable .
	touch $@

.venv/dev .venv/bench: .venv/%: requirements/%.txt .venv/run
	$(BIN)/python $(PIP) --requirement $<
	touch $@
