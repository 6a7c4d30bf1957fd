PYTHON ?= python3
CONDA ?= micromamba
MMCV ?= 2.2.0
# Test processes, of one thread each. With 0, pytest starts none.
WORKERS ?= 2

VENV := .venv/installed
COMPILED := .envs/mmcv-$(MMCV)
PYTEST := -m pytest -n $(WORKERS) --dist loadgroup --no-loadscope-reorder
REQUIREMENTS := pyproject.toml setup.py $(wildcard requirements/*.txt)

.PHONY: demo test test-fast lint test-compiled

demo: $(VENV)
	.venv/bin/mmfacedet demo

test: $(VENV)
	OMP_NUM_THREADS=1 .venv/bin/python $(PYTEST) $(ARGS)

test-fast: $(VENV)
	OMP_NUM_THREADS=1 .venv/bin/python $(PYTEST) -m 'not slow' $(ARGS)

lint: $(VENV)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache

# The same tests on conda-forge's compiled mmcv: make test-compiled MMCV=2.1.0
test-compiled: $(COMPILED)/installed
	$(COMPILED)/bin/mmfacedet doctor
	OMP_NUM_THREADS=1 $(COMPILED)/bin/python $(PYTEST) $(ARGS)

$(VENV): $(REQUIREMENTS)
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/pip install -e . -r requirements/dev.txt
	touch $@

# mmcv before 2.2 comes with a PyTorch that cannot use NumPy 2.
$(COMPILED)/installed: $(REQUIREMENTS)
	test -x $(COMPILED)/bin/python || $(CONDA) create -y -p "$(CURDIR)/$(COMPILED)" \
	    -c conda-forge 'mmcv=$(MMCV)=cpu*' torchvision pip
	$(COMPILED)/bin/python -m pip install -r requirements/runtime.txt -r requirements/dev.txt \
	    $(if $(filter 2.2.%,$(MMCV)),,'numpy<2')
	$(COMPILED)/bin/python -m pip install --no-deps -e .
	touch $@
