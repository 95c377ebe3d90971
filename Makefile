PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
MINIO := .tools/bin/minio
TERRAFORM := .tools/terraform/bin/terraform

.PHONY: install demo test cluster-up cluster-down browser lint lock

install: $(INSTALLED)

demo: $(INSTALLED)
	$(BIN)/forgery-ray demo

# Otherwise torch's threads spin on the other test's core, and glibc maps each large array anew.
TEST_VARIABLES := OMP_WAIT_POLICY=passive MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=268435456

test: $(INSTALLED) $(MINIO) $(TERRAFORM) browser
	$(TEST_VARIABLES) $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(ARGS)

cluster-up: $(INSTALLED) $(MINIO)
	$(BIN)/python -m infra.local start

cluster-down: $(INSTALLED)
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

$(INSTALLED): pyproject.toml requirements.lock | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -r requirements.lock -e .
	touch $@

$(MINIO): | $(INSTALLED)
	$(BIN)/python infra/conda_install.py .tools minio-server

$(TERRAFORM): | $(MINIO)
	$(BIN)/python infra/conda_install.py .tools/terraform terraform "terraform-provider-aws 6.*"
