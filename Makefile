PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

export AWS_EC2_METADATA_DISABLED := true
export MINIO_UPDATE := off

.PHONY: demo test test-quick lint servers screenshots long-run bench guards fuzz

demo: $(READY)
	$(BIN)/ckpt-tui demo

# Live tests run too once `make servers` has been run.
test: $(READY)
	$(BIN)/pytest

test-quick: $(READY)
	$(BIN)/pytest -m 'not live'

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

servers: $(READY)
	scripts/install-servers $(BIN)/python

# Needs `make servers`. ARGS=--quick takes minutes, and the whole takes two hours.
bench: $(READY)
	$(BIN)/python -m benchmarks $(ARGS)

guards: $(READY)
	$(BIN)/python scripts/check_guards.py

# About a quarter of an hour, and not part of CI. Needs `make servers`.
long-run: $(READY)
	$(BIN)/pytest -s benchmarks/long_run.py -p tests.conftest --timeout 3600

fuzz: $(READY)
	$(BIN)/pip install --quiet atheris
	$(BIN)/python -m fuzz

screenshots: $(READY)
	$(BIN)/python scripts/screenshots.py screenshots

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
