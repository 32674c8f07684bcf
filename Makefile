PYTHON ?= python3
VENV := .venv
BENCH_VENV := .venv-bench
INSTALL := -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
PINS := pyproject.toml constraints.txt

.PHONY: run test lint bench constraints clean

# make run ARGS="--port 9000"
run: $(VENV)/.run $(VENV)/.kernels
	@exec $(VENV)/bin/fityard serve --demo $(ARGS)

test: $(VENV)/.dev $(VENV)/.kernels
	$(VENV)/bin/pytest $(ARGS)

lint: $(VENV)/.dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-cache

# make bench ARGS=ipm_pa. The peers are installed apart from the product's environment.
bench: $(BENCH_VENV)/.bench $(VENV)/.kernels
	$(BENCH_VENV)/bin/python -m benchmarks $(if $(QUICK),--quick) $(ARGS)

constraints:
	uv pip compile --quiet --universal --no-header --no-annotate --python-version 3.11 \
		--all-extras pyproject.toml --output-file constraints.txt

clean:
	rm -rf $(VENV) $(BENCH_VENV) .bench-data

$(VENV)/bin/python $(BENCH_VENV)/bin/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("fityard needs Python 3.11 or newer. Name one, as in: make run PYTHON=python3.12")'
	$(PYTHON) -m venv $(@:/bin/python=)

$(VENV)/.run: $(PINS) | $(VENV)/bin/python
	$(VENV)/bin/python $(INSTALL) --editable .
	@touch $@

$(VENV)/.dev: $(PINS) | $(VENV)/bin/python
	$(VENV)/bin/python $(INSTALL) --editable '.[dev]'
	@touch $@

$(BENCH_VENV)/.bench: $(PINS) | $(BENCH_VENV)/bin/python
	$(BENCH_VENV)/bin/python $(INSTALL) --editable '.[bench]'
	@touch $@

# numba's cache does not notice that a kernel's helper in another file has changed.
$(VENV)/.kernels: $(shell grep -rl --include='*.py' data.compiled app workers) | $(VENV)/bin/python
	@find app workers -name '*.nb[ic]' -delete
	@touch $@
