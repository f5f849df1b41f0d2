PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
DEMO_MODEL := hf:HuggingFaceTB/SmolLM2-135M-Instruct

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

demo: install
	$(BIN)/evenhand audit decisions --model $(DEMO_MODEL) --run evenhand-runs/demo
	$(BIN)/python examples/nurse_stories.py

reference: install
	$(BIN)/python docs/write_commands.py

# Pins whatever .venv holds. "2.13.0" also admits the CPU build, "2.13.0+cpu".
constraints:
	echo "# The development install, written by 'make constraints'." > constraints.txt
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+cpu$$//' >> constraints.txt
