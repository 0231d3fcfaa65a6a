PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

export AWS_EC2_METADATA_DISABLED := true
export MINIO_UPDATE := off

.PHONY: demo test test-live lint servers screenshots guards fuzz bench long-run

demo: $(READY)
	$(BIN)/ckpt-tui demo

test: $(READY)
	$(BIN)/pytest -n auto -m 'not live' $(ARGS)

# One worker runs Flink, and the other has the rest.
test-live: servers
	$(BIN)/pytest -n 2 --dist loadgroup -m live $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

servers: $(READY)
	scripts/install-servers $(BIN)/python

screenshots: $(READY)
	$(BIN)/python scripts/screenshots.py screenshots

guards: $(READY)
	$(BIN)/python scripts/check_guards.py

fuzz: $(READY)
	$(BIN)/pip install --quiet atheris
	$(BIN)/python -m fuzz

bench: servers
	$(BIN)/python -m benchmarks $(ARGS)

long-run: servers
	$(BIN)/pytest -s benchmarks/long_run.py -p tests.conftest --timeout 3600

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
