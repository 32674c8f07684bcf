PYTHON ?= python3
VENV := .venv
BENCH_VENV := .venv-bench
ADELIE_VENV := .venv-adelie
INSTALL := -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
PINS := pyproject.toml constraints.txt
# A peer whose own pins of CUDA libraries would clash with those of constraints.txt.
TORCH := torch==2.13.0
# A peer that pins an old NumPy, and so has an environment of its own.
ADELIE := adelie==1.1.52
# A test generates a client with it. Its own bounds would hold back the product's httpx and typer.
GENERATOR := openapi-python-client==0.29.1
# The oldest that pyproject.toml allows. It is installed apart, for the test of a local Spark.
OLDEST_SPARK := pyspark==3.5.7
OLDEST_SPARK_DIR := $(VENV)/oldest-spark
# Two processes, each of which takes whole files, in the order that tests/conftest.py gives them.
PYTEST := $(VENV)/bin/pytest -n 2 --dist loadfile --no-loadscope-reorder
# The tests start many processes, and each would compile our sources again.
unexport PYTHONDONTWRITEBYTECODE

COMMA := ,
# Gigabytes of CUDA libraries are of use only where a driver is. CUDA 13 needs the driver 580, and
# CUDA 12 needs 525. To choose by hand: make run CUDA=cuda12, or CUDA= for neither.
CUDA := $(shell nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null \
	| awk -F. '/^[0-9]+\./ { if ($$1 >= 580) print "cuda"; else if ($$1 >= 525) print "cuda12"; exit }')
EXTRAS := $(if $(CUDA),$(COMMA)$(CUDA))
# The tests install CuPy for CUDA 13, and two builds of CuPy cannot share an environment.
CUDA12_VENV := .venv-cuda12
RUN_VENV := $(if $(filter cuda12,$(CUDA)),$(CUDA12_VENV),$(VENV))
# The GPU targets need only numpy, scipy, numba, cupy, scikit-learn and pytest in this Python.
GPU_PYTHON ?= $(if $(wildcard $(RUN_VENV)/bin/pytest),$(RUN_VENV)/bin/python,$(PYTHON))

.PHONY: run test test-fast oldest-spark smoke chaos test-gpu lint bench bench-gpu constraints clean

# make run ARGS="--port 9000"
run: $(RUN_VENV)/.run
	@exec $(RUN_VENV)/bin/fityard serve --demo $(ARGS)

test: $(VENV)/.dev oldest-spark
	FITYARD_TEST_OLDEST_SPARK=$(abspath $(OLDEST_SPARK_DIR)) $(PYTEST) $(ARGS)

test-fast: $(VENV)/.dev
	$(PYTEST) tests/unit $(ARGS)

oldest-spark: $(OLDEST_SPARK_DIR)/pyspark

smoke: $(VENV)/.dev
	PATH="$(abspath $(VENV))/bin:$$PATH" deploy/smoke.sh

chaos: $(VENV)/.dev
	$(VENV)/bin/python -m tests.support.chaos $(ARGS)

test-gpu:
	PYTHONPATH=app:workers $(GPU_PYTHON) -m pytest --confcutdir tests/cuda tests/cuda/solvers --gpu $(ARGS)

bench-gpu:
	PYTHONPATH=app:workers $(GPU_PYTHON) -m benchmarks.gpu $(if $(QUICK),--quick)

lint: $(VENV)/.dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-cache

# make bench ARGS=ipm_pa. The peers are installed apart from the product's environment.
bench: $(BENCH_VENV)/.bench $(ADELIE_VENV)/.adelie
	$(BENCH_VENV)/bin/python -m benchmarks $(if $(QUICK),--quick) $(ARGS)

constraints:
	uv pip compile --quiet --universal --no-header --no-annotate --python-version 3.11 \
		--all-extras pyproject.toml --output-file constraints.txt

clean:
	rm -rf $(VENV) $(CUDA12_VENV) $(BENCH_VENV) $(ADELIE_VENV) .bench-data

$(VENV)/bin/python $(CUDA12_VENV)/bin/python $(BENCH_VENV)/bin/python $(ADELIE_VENV)/bin/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("fityard needs Python 3.11 or newer. Name one, as in: make run PYTHON=python3.12")'
	$(PYTHON) -m venv $(@:/bin/python=)

$(RUN_VENV)/.run: $(PINS) | $(RUN_VENV)/bin/python
	$(RUN_VENV)/bin/python $(INSTALL) --editable '.[spark$(EXTRAS)]'
	@touch $@

$(VENV)/.dev: $(PINS) | $(VENV)/bin/python
	$(VENV)/bin/python $(INSTALL) --editable '.[dev,spark]'
	$(VENV)/bin/python $(INSTALL) --no-deps $(GENERATOR)
	@touch $@

$(OLDEST_SPARK_DIR)/pyspark: | $(VENV)/bin/python
	$(VENV)/bin/python -m pip install --quiet --disable-pip-version-check --target $(@D) $(OLDEST_SPARK)

$(BENCH_VENV)/.bench: $(PINS) | $(BENCH_VENV)/bin/python
	$(BENCH_VENV)/bin/python $(INSTALL) --editable '.[bench,spark]'
	$(BENCH_VENV)/bin/python -m pip install --quiet --disable-pip-version-check $(TORCH)
	@touch $@

$(ADELIE_VENV)/.adelie: | $(ADELIE_VENV)/bin/python
	$(ADELIE_VENV)/bin/python -m pip install --quiet --disable-pip-version-check $(ADELIE)
	@touch $@
