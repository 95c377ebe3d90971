PYTHON ?= python3
BIN := .venv/bin
PRODUCT := .venv/.product
TOOLS := .venv/.tools
INSTALLED := .venv/.installed
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python
MINIO := .tools/bin/minio
TERRAFORM := .tools/terraform/bin/terraform

.PHONY: install demo test cluster-up cluster-down browser lint lock

install: $(INSTALLED)

demo: $(PRODUCT)
	$(BIN)/forgery-ray demo

# Otherwise torch's threads spin on the other test's core, and glibc maps each large array anew.
TEST_VARIABLES := OMP_WAIT_POLICY=passive MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=268435456

test: $(INSTALLED) $(MINIO) $(TERRAFORM) browser
	$(TEST_VARIABLES) $(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder $(ARGS)

cluster-up: $(TOOLS) $(MINIO)
	$(BIN)/python -m infra.local start

cluster-down: $(TOOLS)
	$(BIN)/python -m infra.local stop

browser: $(INSTALLED)
	$(BIN)/python tests/browser.py

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-annotate \
		--custom-compile-command "make lock" pyproject.toml -o requirements.lock

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

$(PRODUCT): pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) -c requirements.lock -e .
	touch $@

$(TOOLS): $(PRODUCT)
	$(INSTALL) -c requirements.lock psutil py-rattler
	touch $@

$(INSTALLED): $(TOOLS)
	$(INSTALL) -r requirements.lock
	touch $@

$(MINIO): | $(TOOLS)
	$(BIN)/python infra/conda_install.py .tools minio-server

$(TERRAFORM): | $(MINIO)
	$(BIN)/python infra/conda_install.py .tools/terraform terraform "terraform-provider-aws 6.*"
