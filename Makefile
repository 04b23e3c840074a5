PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test docs bench accuracy

demo: .venv/.installed
	$(BIN)/python -m skbci.demo

test: .venv/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n 2 --dist worksteal

docs: .venv/.installed-docs
	$(BIN)/sphinx-build -W --keep-going -b html docs docs/_build/html

bench: .venv-bench/.installed
	.venv-bench/bin/python -m benchmarks.speed

accuracy: .venv/.installed-search
	$(BIN)/python -m benchmarks.imagery
	$(BIN)/python -m benchmarks.calibration
	$(BIN)/python -m benchmarks.trajectories
	$(BIN)/python -m benchmarks.faults
	$(BIN)/python -m benchmarks.adaptation
	$(BIN)/python -m benchmarks.fitting

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml setup.cfg constraints.txt | $(BIN)/python
	$(BIN)/pip install -c constraints.txt -e .
	touch $@

.venv/.installed-%: pyproject.toml setup.cfg constraints.txt | $(BIN)/python
	$(BIN)/pip install -c constraints.txt -e ".[$*]"
	touch $@

# braindecode needs a torchaudio that the pinned CPU build of torch cannot load.
.venv-bench/.installed: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install -r benchmarks/requirements.txt -e .
	touch $@
