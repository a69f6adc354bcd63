# Every target does its own set-up, in .venv and in ~/.cache/spanmask.

IS_NEW_ENOUGH := -c 'import sys; sys.exit(sys.version_info < (3, 11))'
PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$name $(IS_NEW_ENOUGH) 2>/dev/null && echo $$name && break; done)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile -c constraints.txt
PRINT_PINS := import json, sys; \
	[print("{name}=={version}".format(**each["metadata"])) for each in json.load(sys.stdin)["install"]]
MAKEFLAGS += --no-print-directory

# $(call slowly,WHAT,COMMAND) prints a dot every two seconds until the command ends.
slowly = @printf '%s ' '$(1)'; (while sleep 2 && kill -0 $$$$ 2>/dev/null; do printf .; done) & $(2) && echo ' done'

.PHONY: help demo test lint chaos soak drill bench train dashboard constraints

help:
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "  make %-12s %s\n", $$1, $$2}' Makefile

demo: .venv/has-runtime ## Watch the real stage mask a support chat. Needs only Python 3.11 or later.
	@$(BIN)/spanmask demo

test: .venv/has-pip ## Run the tests, on whichever real servers can be installed; lists what it skipped.
	@echo 'Installing Kafka and the other servers in the background. The first Collector build takes minutes.'
	@nice $(BIN)/python -m tests.servers >/dev/null &
	@$(MAKE) .venv/has-dev
	$(BIN)/python -m pytest $(ARGS)

lint: .venv/has-dev ## Check style and types.
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict stream

chaos: .venv/has-dev ## Send 200,000 spans through kills, rebalances and a broker restart.
	$(BIN)/python -m pytest --no-skips -m soak -s tests/stage/test_chaos.py

soak: .venv/has-dev ## Show that memory levels off on text that never repeats.
	$(BIN)/python -m pytest --no-skips -m soak -s tests/stage/test_soak.py

drill: .venv/has-dev ## Pause the pool, plant an escape, and wait for the shipped alerts to fire.
	$(BIN)/python -m pytest --no-skips -m soak -s tests/deploy/test_stack.py

bench: .venv/has-dev ## Measure spanmask beside Presidio and the Collector's redaction processor.
	$(call slowly,Installing Kafka and the two baselines,$(BIN)/python -m tests.servers kafka otelcol presidio)
	$(BIN)/python -m benchmarks $(ARGS)

train: .venv/has-pip ## Train the recogniser; ARGS names the folders of labelled text.
	$(call slowly,Installing the training tools,$(INSTALL) -e '.[train]')
	$(BIN)/python -m training $(ARGS)

dashboard: .venv/has-dev ## Write deploy/grafana/spanmask.json.
	$(BIN)/python -m deploy.grafana.dashboard

constraints: .venv/has-pip ## Pin new dependencies and drop unused pins. To upgrade one, first delete its line.
	$(INSTALL) -e '.[dev,train]' --dry-run --ignore-installed --report .venv/resolved.json
	$(BIN)/python -c '$(PRINT_PINS)' < .venv/resolved.json | grep -v '^spanmask==' | LC_ALL=C sort -f > constraints.txt

.venv/has-pip:
	@test -n '$(PYTHON)' || { echo 'spanmask needs Python 3.11 or later: make PYTHON=/path/to/python' >&2; exit 2; }
	$(PYTHON) -m venv .venv
	@touch $@

.venv/has-runtime: .venv/has-pip pyproject.toml constraints.txt
	$(call slowly,Installing spanmask (about a minute; only once),$(INSTALL) -e .)
	@touch $@

.venv/has-dev: .venv/has-pip pyproject.toml constraints.txt
	$(call slowly,Installing spanmask and its test tools (a few minutes; only once),$(INSTALL) -e '.[dev]')
	@touch $@ .venv/has-runtime
