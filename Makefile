# Each target sets up what it needs in $(VENV). Only Python 3.11+ and make are assumed.
PYTHON ?= python3
VENV ?= .venv
PYTEST_FLAGS ?= -n 2 --dist loadfile
BIN := $(abspath $(VENV))/bin

.PHONY: demo test lint docs bench test-checked test-avx2 test-install test-lowest test-deploy

demo: $(VENV)/.has-plot
	$(BIN)/dasksim demo

test: $(VENV)/.has-test
	$(BIN)/python -c "from dasksim import solvers; solvers.warm()"
	$(BIN)/pytest $(PYTEST_FLAGS)

lint: $(VENV)/.has-test $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual, as build/docs/index.html. A broken link or docstring is an error.
docs: $(VENV)/.has-docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env -c docs -d build/doctrees . build/docs
	cp build/docs/README.html build/docs/index.html

# Every kernel, with each access of memory tested against its buffer. Unoptimised, to compile fast.
test-checked: $(VENV)/.has-test
	DASKSIM_CHECK_BOUNDS=1 NUMBA_OPT=0 $(BIN)/pytest -q tests/jit/sample.py

# Every kernel, compiled for an x86 processor with AVX2 and no AVX-512.
test-avx2: $(VENV)/.has-test
	NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx,+avx2,+fma,+bmi,+bmi2,+f16c,+lzcnt,+popcnt \
		$(BIN)/pytest -q tests/jit/sample.py

# dasksim beside POT. Set DASKSIM_DATA for the real data sets.
bench: $(VENV)/.has-test
	$(BIN)/python -m benchmarks.solver

# The wheel, the sdist and the last commit, with no extras and with all, each run the demo.
test-install:
	for source in wheel sdist git; do for extras in "" all; do \
		.ci/install-test $(PYTHON) $$source "$$extras" || exit; \
	done; done

# The tests, on the oldest release that pyproject.toml allows of each dependency. Needs uv.
test-lowest:
	uv venv --quiet --clear --python $(PYTHON) $(VENV)-lowest
	uv pip install --quiet --python $(VENV)-lowest --resolution lowest-direct --editable ".[all]"
	uv pip freeze --quiet --python $(VENV)-lowest --exclude-editable >$(VENV)-lowest/pins.txt
	uv pip install --quiet --python $(VENV)-lowest -c $(VENV)-lowest/pins.txt --editable ".[test]"
	$(VENV)-lowest/bin/pytest $(PYTEST_FLAGS)

# Needs root, and Debian's slurm-wlm, munge, bindfs, openmpi-bin and iproute2.
test-deploy: $(VENV)/.has-deploy-test
	PATH="$(BIN):$$PATH" deploy/sandbox.sh pytest tests/deploy

$(VENV)/.has-%: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
