PYTHON ?= python3
CLAUDE ?= claude
BIN := .venv/bin
TRIAL := $(CURDIR)/.cache/trial
COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate

.PHONY: setup demo test test-quick test-windows lint lock generated table weights note-weights bench bench-quick bench-handoff bench-requests bench-rules evals

setup: .venv/installed

demo: .venv/installed
	$(BIN)/python examples/demo.py

test: .venv/installed tests/node/node_modules/installed .cache/python3.9/installed
	$(BIN)/pytest -n 4 $(ARGS)

test-quick: .venv/installed
	$(BIN)/pytest -n 2 -m "not slow" $(ARGS)

test-windows: .venv/installed
	tests/windows/run.sh

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	$(BIN)/mypy --platform win32
	$(BIN)/mypy --platform darwin

generated: .venv/installed
	$(BIN)/python mcp_server/run.py spotter_mcp.generate

bench: .venv/installed tests/node/node_modules/installed
	PYTHONPATH=tests:mcp_server $(BIN)/python bench/speed.py $(if $(DATA),--catalog "$(DATA)/catalogs/large.json") $(ARGS)

bench-quick:
	$(MAKE) bench ARGS="--only every_interface"

bench-handoff: .venv/installed tests/node/node_modules/installed
	PYTHONPATH=tests:mcp_server $(BIN)/python bench/handoff.py

bench-requests: .venv/installed
	OPENBLAS_NUM_THREADS=1 $(BIN)/python bench/judge_requests.py "$(DATA)" "$(or $(REAL),$(DATA)/../real)"

bench-rules: .venv/installed
	$(BIN)/python bench/rules.py $(REAL)
	$(BIN)/python bench/withdrawals.py

# On a copy, since the host refuses a plugin folder that holds a Python environment.
evals: .venv/installed
	$(BIN)/python mcp_server/launch.py --build "$(TRIAL)/home"
	git checkout-index --all --force --prefix="$(TRIAL)/spotter/"
	$(CLAUDE) plugin eval "$(TRIAL)/spotter" --scaffold --allow-real-servers --no-publish --threshold 0 \
		--json "$(TRIAL)/result.json" $(ARGS)
	$(BIN)/python evals/report.py "$(TRIAL)/result.json"

table: .venv/installed
	$(BIN)/python -m pip install --quiet --no-deps --require-hashes -r bench/requirements-table.txt
	ORT_DISABLE_TELEMETRY=1 $(BIN)/python bench/distil.py "$(DATA)" "$(or $(REAL),$(DATA)/../real)"

weights: .venv/installed
	OPENBLAS_NUM_THREADS=1 $(BIN)/python bench/fit.py "$(DATA)" "$(or $(REAL),$(DATA)/../real)"

note-weights: .venv/installed
	OPENBLAS_NUM_THREADS=1 $(BIN)/python bench/fit_notes.py $(if $(DATA),"$(DATA)") $(ARGS)

# tree-sitter has no wheel for musl on Arm, and no marker tells musl from glibc. So on Arm it is installed apart.
lock: .venv/installed
	$(COMPILE) pyproject.toml --group dev -o requirements-dev.txt
	rm -f mcp_server/requirements*.txt
	echo "tree-sitter; sys_platform != 'linux' or platform_machine != 'aarch64'" | \
		$(COMPILE) pyproject.toml -c requirements-dev.txt --overrides - -o mcp_server/requirements.txt
	echo tree-sitter | $(COMPILE) - -c requirements-dev.txt -o mcp_server/requirements-arm.txt
	echo uv | $(COMPILE) - -c requirements-dev.txt -o mcp_server/requirements-uv.txt
	$(COMPILE) --group table -c requirements-dev.txt -o bench/requirements-table.txt
	$(MAKE) generated

.venv/installed: pyproject.toml requirements-dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Spotter needs Python 3.11 or later: run make with PYTHON=/path/to/python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-deps --require-hashes -r requirements-dev.txt
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	@touch $@

tests/node/node_modules/installed: tests/node/package-lock.json
	@if command -v npm >/dev/null; then npm ci --prefix tests/node --ignore-scripts && touch $@; \
	else echo "npm was not found, so the tests on the real host will be skipped."; fi

.cache/python3.9/installed:
	@if command -v micromamba >/dev/null; then MAMBA_ROOT_PREFIX=$(CURDIR)/.cache/mamba micromamba create --quiet --yes \
		--prefix $(CURDIR)/$(@D) --override-channels --channel conda-forge python=3.9 pip && touch $@; \
	else echo "micromamba was not found, so the test with only Python 3.9 will be skipped."; fi
