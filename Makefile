PYTHON ?= $$(python3 scripts/find_python.py)
ROUNDS ?= 50
BIN := .venv/bin
INSTALLED := .venv/installed

# Libraries are compiled as they are first imported. Without that, each command takes thrice as long.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test faults lint pins

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/pip || "$(PYTHON)" -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt \
		--editable ".[dev,py2neo]"
	touch $@

demo: $(INSTALLED)
	$(BIN)/knockon demo

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup

faults: $(INSTALLED)
	KNOCKON_FAULT_ROUNDS=$(ROUNDS) OMP_NUM_THREADS=1 $(BIN)/pytest --verbose tests/faults

# Pin the versions that are installed now.
pins:
	$(BIN)/pip freeze --exclude-editable > constraints.txt
