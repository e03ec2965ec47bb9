PYTHON ?= python3
DATA ?= ../shared/data
SAMPLE ?= sample.parquet
BIN := .venv/bin
INSTALLED := .venv/installed
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: install quickstart lint tools test bench gpu reproduce reference

install: $(INSTALLED)

# pip compiles on one core, and not the checkout. Some libraries hold files for a newer Python, which fail.
$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile -c constraints.txt -e '.[dev]'
	$(BIN)/python -m compileall -qq -j0 .venv/lib data_pipeline models platform || true
	touch $@

quickstart: $(INSTALLED)
	$(BIN)/python examples/quickstart.py

lint: $(INSTALLED)
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/lint-imports
	$(BIN)/mypy

tools:
	.ci/tools

test: lint tools
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=2 --dist=loadgroup

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.speed --data $(DATA) $(OPTIONS)

# It installs nothing, so that it runs with a GPU machine's own torch.
gpu: export PYTHONPATH := data_pipeline:models:platform
gpu:
	$(PYTHON) -m benchmarks.speed.gpu_training $(SAMPLE) $(OPTIONS)
	$(PYTHON) -m benchmarks.speed.gpu $(SAMPLE) $(OPTIONS)

reproduce: $(INSTALLED)
	$(BIN)/python -m benchmarks.reproduce --data $(DATA) $(OPTIONS)

reference: $(INSTALLED)
	$(BIN)/python docs/reference.py > docs/reference.md
