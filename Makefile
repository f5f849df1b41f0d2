PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
DEMO_MODEL := hf:HuggingFaceTB/SmolLM2-135M-Instruct
DEMO := evenhand-runs/demo

.PHONY: install test test-quick lint format demo reference constraints

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[local,documents,images,serve,ray,redis,tune,dev]"
	touch $@

# Two at a time. Idle torch threads must sleep, or they starve the other worker.
test: install
	OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

test-quick: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "not slow and not local"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff check --fix --quiet .
	$(BIN)/ruff format .

# The stories fail, `mitigate` chooses a remedy, and its audit of that remedy is shown.
demo: install
	$(BIN)/evenhand audit text --model $(DEMO_MODEL) --suite examples/nurses/suite.toml \
		--setting temperature=0.7 --max-tokens 36 --run $(DEMO)
	$(BIN)/evenhand mitigate $(DEMO) --only system,enforcer --samples 64
	$(BIN)/evenhand report $(DEMO)/mitigation/enforcer

reference: install
	$(BIN)/python docs/write_commands.py

# Pins whatever .venv holds. "2.13.0" also admits the CPU build, "2.13.0+cpu".
constraints:
	echo "# The development install, written by 'make constraints'." > constraints.txt
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+cpu$$//' >> constraints.txt
