PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
UV := $(BIN)/uv
INSTALLED := $(VENV)/.installed
HARNESSES ?= .venv-harnesses
DEEP := .venv-deep
REVIEWS := out/data/vaderSentiment-3.3.2.tar.gz
DATA ?= $(wildcard ../shared/data)
# Each test process has a core to itself.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
# Without cached bytecode, every process that a test starts compiles SciPy anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help install test test-exhaustive test-oldest test-engines test-harnesses fetch-spark java lint demo paper examples-deep bench peers docs site pictures constraints check-install chromium

help:
	@echo "make demo           screen a synthetic library, and write its package to out/demo"
	@echo "make paper          print the paper's figures beside ours (DATA=folder, else it downloads)"
	@echo "make examples-deep  stress a real DistilBERT and ResNet-50, and time that (downloads torch and both models)"
	@echo "make test           run the tests"
	@echo "make test-exhaustive  run every verb on the whole grid of bad input; make test runs a slice"
	@echo "make test-oldest    run the tests on the oldest declared version of each dependency"
	@echo "make test-engines   run the tests on a Spark and a Dask cluster, both on loopback"
	@echo "make test-harnesses  install Inspect, promptfoo and DeepEval, and compare our figures with theirs"
	@echo "make lint           check style, types and the layers"
	@echo "make bench          run the benchmarks of speed, in about ten minutes (FULL=1 for all)"
	@echo "make peers          install the other tools that the benchmarks compare with"
	@echo "make docs           write the generated pages of docs/, and record new public names"
	@echo "make site           build the manual into out/site; a broken link fails it"
	@echo "make pictures       make the guides' pictures again"
	@echo "make check-install  build a wheel, and run the README and the guides with it, offline"
	@echo "make constraints    pin the dependencies again (UPGRADE=1 for the newest versions)"
	@echo "make install        only set up $(VENV), as each of the above does"

install: $(INSTALLED)

$(UV):
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv

$(INSTALLED): pyproject.toml constraints.txt | $(UV)
	$(UV) pip install --quiet --python $(BIN)/python --constraint constraints.txt --editable '.[dev]'
	touch $@

test: $(INSTALLED) chromium
	$(ONE_THREAD) $(BIN)/pytest -n 2 --dist worksteal --ignore tests/engines --every-finding

test-exhaustive: $(INSTALLED)
	SUFFICE_EXHAUSTIVE=1 $(ONE_THREAD) $(BIN)/pytest -n 2 --dist worksteal tests/bad_input

# The engines too, since their lower bounds are declared.
test-oldest: java | $(UV)
	$(UV) venv --quiet --clear --python $(BIN)/python .venv-oldest
	$(UV) pip install --quiet --python .venv-oldest/bin/python --resolution lowest-direct --editable '.[dask,duckdb,spark,dev]'
	$(ONE_THREAD) .venv-oldest/bin/pytest -n 2 --dist loadfile --ignore tests/core/test_typing.py

test-engines: $(INSTALLED) java
	$(UV) pip install --quiet --python $(BIN)/python --constraint constraints.txt --editable '.[dask,duckdb,spark]'
	$(ONE_THREAD) $(BIN)/pytest -n 2 --dist loadfile tests/engines

# Their newest versions, so that a change of format shows. Needs Node.js and npm.
test-harnesses: $(INSTALLED)
	test -x $(HARNESSES)/bin/python || $(UV) venv --quiet --python $(BIN)/python $(HARNESSES)
	$(UV) pip install --quiet --python $(HARNESSES)/bin/python --upgrade inspect-ai deepeval
	npm install --prefix $(HARNESSES)/node --ignore-scripts --no-audit --no-fund --loglevel error promptfoo
	$(BIN)/python scripts/harnesses/check.py $(HARNESSES)

# Only fills uv's cache, so that CI can do this slow download beside its other work.
fetch-spark: | $(UV)
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	$(UV) pip install --quiet --python $(BIN)/python --constraint constraints.txt --no-deps --target "$$scratch" pyspark

java:
	@if [ -z "$$JAVA_HOME$$(command -v java)" ]; then \
		[ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null || { echo "Spark needs Java 17: install it" >&2; exit 1; }; \
		echo "Installing Java for Spark"; \
		apt-get update -qq; \
		DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends openjdk-17-jre-headless >/dev/null; \
	fi

# Without a browser its tests are skipped, or fail under CI=true, so a failed install is not fatal here.
chromium:
	@if [ -z "$$SUFFICE_CHROMIUM$$(command -v chromium || command -v chromium-browser || command -v google-chrome)" ] \
		&& [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
		echo "Installing Chromium for the browser tests"; \
		apt-get update -qq; \
		DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium fonts-liberation >/dev/null \
			|| echo "Could not install Chromium" >&2; \
	fi

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: $(INSTALLED)
	@mkdir -p out
	$(BIN)/suffice demo -o out/demo

paper: $(INSTALLED)
	$(if $(DATA),,$(BIN)/suffice examples out/data --public)
	@status=0; for script in examples/paper/*.py; do \
		$(BIN)/python $$script --data "$(or $(DATA),out/data)" || status=1; \
	done; exit $$status

# With pip, since uv cannot download a source release; VADER's has the labelled reviews.
examples-deep:
	test -x $(DEEP)/bin/pip || $(PYTHON) -m venv $(DEEP)
	$(DEEP)/bin/pip install --quiet --constraint constraints.txt --editable . --requirement examples/stress/requirements.txt
	test -f $(REVIEWS) || $(DEEP)/bin/pip download --quiet --no-deps --no-binary vaderSentiment --dest out/data vaderSentiment==3.3.2
	$(DEEP)/bin/python examples/stress/sentiment.py $(REVIEWS)
	$(DEEP)/bin/python examples/stress/resnet.py
	$(DEEP)/bin/python benchmarks/run.py stress_deep

bench: $(INSTALLED)
	$(BIN)/python benchmarks/run.py $(if $(FULL),--full)

peers: | $(UV)
	test -x .venv-peers/bin/python || $(UV) venv --quiet --python $(BIN)/python .venv-peers
	$(UV) pip install --quiet --python .venv-peers/bin/python --requirement benchmarks/peers.txt

docs: $(INSTALLED)
	$(BIN)/python scripts/reference.py
	$(BIN)/python scripts/surface.py

site: $(INSTALLED)
	$(UV) pip install --quiet --python $(BIN)/python --constraint constraints.txt --editable '.[site]'
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

pictures: $(INSTALLED) chromium
	$(BIN)/python scripts/pictures.py

constraints: | $(UV)
	$(UV) pip compile pyproject.toml --quiet --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate $(if $(UPGRADE),--upgrade) --output-file constraints.txt

check-install: | $(UV)
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	$(UV) build --quiet --python $(BIN)/python --wheel --out-dir "$$scratch"; \
	$(UV) venv --quiet --python $(BIN)/python "$$scratch/venv"; \
	$(UV) pip install --quiet --python "$$scratch/venv/bin/python" --constraint constraints.txt "$$scratch"/*.whl; \
	cd "$$scratch"; \
	env -u PYTHONPATH venv/bin/suffice demo -o demo; \
	grep -rq --include='*.html' '<svg role="img"' demo; \
	env -u PYTHONPATH $(ONE_THREAD) venv/bin/python "$(CURDIR)/scripts/run_docs.py" "$(CURDIR)/README.md" "$(CURDIR)"/docs/guides/*.md
