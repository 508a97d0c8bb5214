# Each target makes the environment it needs. Set PYTHON to choose the interpreter.
PYTHON ?= python3
VENV ?= .venv
QUICK = (test_core and (long_row and 32 or sort_by_key or rows and 256)) or (random_keys and float32) \
    or (arrow_text and words) or argsort_table
OLDEST_FRAMES = pandas==2.2.2 polars==1.31.0 pyarrow==17.0.0
RUN = $(VENV)/bin/python -m

.PHONY: demo wheel test test-builds test-slow test-numba test-oldest test-wheel test-arm test-windows lint vqsort bench sweep \
    bench-quick bench-avx2 report clean

demo: $(VENV)/installed
	$(RUN) kvsort

# A wheel for other machines with this Python and platform, with kernels for AVX2 and for AVX-512.
# `make wheel NUMBA=0.62.1` builds for that release of Numba.
wheel: $(VENV)/installed
	rm -f dist/kvsort-*.whl
	KVSORT_PRECOMPILE=portable $(RUN) pip wheel --verbose --no-deps --wheel-dir dist \
	    $(if $(NUMBA),--config-settings numba=$(NUMBA)) .

test: $(VENV)/installed-test
	$(RUN) pytest -n auto --maxprocesses 4 --dist loadfile

# The kernels compiled again: into a wheel, with bounds checks, and for other CPUs.
test-builds: $(VENV)/installed-test
	$(RUN) pytest -m builds -n 2 --dist loadfile

test-slow: $(VENV)/installed-test
	$(RUN) pytest -m slow

# Both ends of the range of Numba releases that pyproject.toml declares, each in its own environment.
test-numba:
	for end in oldest newest; do \
	    $(MAKE) VENV=$(VENV)/$$end $(VENV)/$$end/installed-test && \
	    $(VENV)/$$end/bin/python -m pip install --quiet --upgrade "$$($(PYTHON) tests/numba_range.py $$end)" && \
	    $(MAKE) VENV=$(VENV)/$$end test test-builds || exit; \
	done

# The matrix of operations, keys and containers, with the oldest pandas, Polars and pyarrow supported.
test-oldest:
	$(MAKE) VENV=$(VENV)/frames $(VENV)/frames/installed
	$(VENV)/frames/bin/python -m pip install --quiet pytest hypothesis duckdb narwhals $(OLDEST_FRAMES)
	$(VENV)/frames/bin/python -m pytest tests/test_kvsort/keys/test_matrix.py \
	    tests/test_kvsort/keys/test_columns.py tests/test_registries/test_stored_columns.py

# The wheel, installed outside the checkout. It is built for the Numba that the tests have.
test-wheel: $(VENV)/installed-test
	$(MAKE) wheel NUMBA=$$($(VENV)/bin/python -c "import numba; print(numba.__version__)")
	KVSORT_WHEEL=$$(ls dist/kvsort-*.whl) $(RUN) pytest -m builds tests/test_kvsort/install/test_build.py

# The kernels on ARM, under emulation. It needs micromamba, and Debian's apt.
test-arm: $(VENV)/installed
	PYTHON=$(VENV)/bin/python bash tests/arm.sh $(VENV)/arm

# The Windows builds of Python, NumPy and Numba, under Wine. It needs wine and micromamba.
# `make test-windows ONLY=tests/test_kvsort/operations/test_sort_out.py` runs one file.
test-windows: $(VENV)/installed
	PYTHON=$(VENV)/bin/python bash tests/windows.sh $(VENV)/windows $(ONLY)

lint: $(VENV)/installed-test
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy

# Highway's vqsort, a rival in the benchmarks. It needs micromamba.
vqsort:
	micromamba create --yes --quiet --prefix $(CURDIR)/.benchmarks/vqsort --channel conda-forge libhwy=1.4

# `make bench ONLY=test_core.py` runs one file.
bench: $(VENV)/installed-bench
	mkdir -p .benchmarks
	$(RUN) pytest tests/benchmarks/$(ONLY) --benchmark-quiet --benchmark-json .benchmarks/last.json
	$(RUN) tests.benchmarks.report .benchmarks/last.json

# The headline cases, in a few minutes and with no model to download.
bench-quick:
	$(MAKE) bench ONLY=" -k '$(QUICK)'"

# Random cases beside their fastest peers. `make sweep SWEEP="--seed 7 --cases 500"` repeats some.
sweep: $(VENV)/installed-bench
	$(RUN) tests.benchmarks.sweep $(SWEEP)

# Both kvsort and vqsort with AVX2 alone, on a CPU that has more.
bench-avx2:
	NUMBA_CPU_NAME=x86-64-v3 NUMBA_CPU_FEATURES= $(MAKE) bench ONLY="test_native.py -k keys"

# Puts the last run's tables and plots in docs/, in place of those with the same titles.
report: $(VENV)/installed-bench
	$(RUN) tests.benchmarks.report .benchmarks/last.json --publish

clean:
	rm -rf $(VENV) .benchmarks build dist *.egg-info

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(RUN) pip install --quiet --editable .
	touch $@

$(VENV)/installed-%: $(VENV)/installed
	$(RUN) pip install --quiet --editable ".[$*]"
	touch $@
