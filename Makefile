# Each target makes the environment it needs. Set PYTHON to choose the interpreter.
PYTHON ?= python3
VENV ?= .venv
RUN = $(VENV)/bin/python -m

.PHONY: demo test test-slow test-numba lint bench report clean

demo: $(VENV)/installed
	$(RUN) kvsort

test: $(VENV)/installed-test
	$(RUN) pytest -n auto --maxprocesses 4 --dist loadfile

test-slow: $(VENV)/installed-test
	$(RUN) pytest -m slow

# Both ends of the range of Numba releases that pyproject.toml declares, each in its own environment.
test-numba:
	for end in oldest newest; do \
	    $(MAKE) VENV=$(VENV)/$$end $(VENV)/$$end/installed-test && \
	    $(VENV)/$$end/bin/python -m pip install --quiet --upgrade "$$($(PYTHON) tests/numba_range.py $$end)" && \
	    $(MAKE) VENV=$(VENV)/$$end test || exit; \
	done

lint: $(VENV)/installed-test
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy

# `make bench ONLY=test_core.py` runs one file.
bench: $(VENV)/installed-bench
	mkdir -p .benchmarks
	$(RUN) pytest tests/benchmarks/$(ONLY) --benchmark-quiet --benchmark-json .benchmarks/last.json
	$(RUN) tests.benchmarks.report .benchmarks/last.json

# Puts the last run's tables and plots in docs/, in place of those with the same titles.
report: $(VENV)/installed-bench
	$(RUN) tests.benchmarks.report .benchmarks/last.json --publish

clean:
	rm -rf $(VENV) .benchmarks build *.egg-info

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(RUN) pip install --quiet --editable .
	touch $@

$(VENV)/installed-%: $(VENV)/installed
	$(RUN) pip install --quiet --editable ".[$*]"
	touch $@
