PYTHON ?= python3
BIN := .venv/bin
NATIVE := src/coldlap/runners/native
SDK = $(shell $(BIN)/python -c 'import executorch; print(executorch.__path__[0])')/include

.PHONY: run test quick lint demo

run: .venv/installed
	@$(BIN)/coldlap run mv3

# The tests start hundreds of processes. Under PYTHONDONTWRITEBYTECODE each would compile anew.
# They also wait a good deal, so four of them at once suit two cores.
test: .venv/installed-for-tests
	$(BIN)/python -m compileall -q src tests/sim tests/support benchmarks/soak
	$(BIN)/pytest -n 4 --dist loadfile --no-loadscope-reorder $(ARGS)

quick: .venv/installed-for-tests
	$(BIN)/pytest -n 2 -q --quick $(ARGS)

demo: .venv/installed-for-tests
	@$(BIN)/python -m tests.sim.demo $(ARGS)

lint: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror $(NATIVE)/*.h $(NATIVE)/*.cpp benchmarks/*.cpp
	$(BIN)/clang-tidy --quiet $(NATIVE)/main.cpp -- -std=c++17 -Wall -Wextra -Wconversion -Werror \
		-DCOLDLAP_ETDUMP -DC10_USING_CUSTOM_GENERATED_MACROS \
		-isystem $(SDK) -isystem $(SDK)/executorch/runtime/core/portable_type/c10

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into .venv. The first time, this takes a few minutes."
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e .
	@touch $@

.venv/installed-for-tests: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[test]'
	@touch $@ .venv/installed
