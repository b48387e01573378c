PYTHON ?= python3
BIN := .venv/bin
RUN := $(BIN)/python -m inherited_learned
PYTEST := $(BIN)/python -m pytest -n 2 --dist loadgroup
OLDEST ?= .venv-oldest
MAIN_TEXT := tree,radial,memoryless,grid_cells,path_integration
SECOND_PAPER := recovery,reversal,pipeline,dezfouli,baselines,penalties
APPENDICES := hidden_size,formation,dynamics,architectures,tmaze,holdout,unrestricted
BEYOND := splits,actions,graded,grid_tiles,grid_control

# Otherwise `make run seed=0` would ignore the option and start the full job.
KEYS := seed target device output_dir force dry_run sweeps env% encoding% architecture% analysis% train.% irl.% pretrain.% runs launcher% hydra%
STRAY := $(strip $(foreach name,$(filter $(KEYS),$(.VARIABLES)),$(if $(filter command,$(origin $(name))),$(name))))
$(if $(STRAY),$(error Put options inside ARGS, as in ARGS="$(firstword $(STRAY))=..."))

.PHONY: help install demo run paper paper-tables publish ui test test-system test-oldest lint docs fill casebook bench

help:  ## list these targets; ARGS="key=value ..." passes options on
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-13s %s\n", $$1, $$2}' Makefile

install: .venv/.installed  ## create .venv, with the tested versions of all that the tests need

.venv/.installed: .venv/.runnable
	@echo 'Installing the extras and the tools for development.'
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

.venv/.runnable: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	@echo 'Installing the dependencies, which takes a few minutes.'
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	@touch $@

demo: .venv/.runnable  ## train and audit a small network, in under a minute
	$(RUN) demo $(ARGS)

run: .venv/.runnable  ## the main job: five seeds in the radial maze
	$(RUN) env=radial encoding=random -m seed=0,1,2,3,4 $(ARGS)

paper: .venv/.runnable  ## every sweep that the tables need, and then the tables
	$(RUN) sweeps=$(MAIN_TEXT),$(SECOND_PAPER),$(APPENDICES),$(BEYOND) $(ARGS)
	$(if $(filter --dry-run dry_run=true launcher.wait=false,$(ARGS)),,$(RUN) tables $(WHERE))

# `make paper` hands only output_dir on to the tables. The shell splits ARGS, so a quoted path may hold spaces.
WHERE = "$$(set -- output_dir=outputs $(ARGS); for word; do case $$word in (output_dir=*) last=$$word;; esac; done; echo "$$last")"

paper-tables: .venv/.runnable  ## write the tables and figures to outputs/paper
	$(RUN) tables $(ARGS)

publish: .venv/.runnable  ## join the runs in outputs to docs/results, and rebuild that
	$(RUN) tables runs=published+local
	cp outputs/paper/runs.csv outputs/paper/arrays.npz docs/results/
	$(RUN) tables runs=published
	cp outputs/paper/*.md outputs/paper/*.png docs/results/

ui: .venv/.runnable  ## open MLflow on this machine
	$(RUN) ui $(ARGS)

test: install  ## the tests
	$(PYTEST) -m 'not system' $(ARGS)

test-system: install  ## the slow tests: Slurm, a browser, installs, SIGKILL, a full disk and 1,200 runs
	$(PYTEST) -m system $(ARGS)

test-oldest: $(OLDEST)/.installed  ## a short main job and some audits and tracking, on the oldest dependencies (about 6 GB)
	rm -rf $(OLDEST)/outputs
	$(OLDEST_PYTHON) -m inherited_learned env=radial encoding=random -m seed=0,1 train.epochs=2 env.episodes=40 \
		analysis=quick output_dir=$(OLDEST)/outputs
	$(OLDEST_PYTHON) -m pytest tests/auditing/test_networks.py tests/auditing/test_layers.py \
		tests/data/test_files.py tests/runs/test_publish.py::test_results_travel $(ARGS)

OLDEST_PYTHON = PYTHONPATH='$(CURDIR)' $(OLDEST)/bin/python

$(OLDEST)/.installed: pyproject.toml constraints-oldest.txt
	$(PYTHON) -m venv $(OLDEST)
	$(OLDEST)/bin/python -m pip install --quiet --constraint constraints-oldest.txt --editable . pytest
	@touch $@

lint: install  ## ruff and mypy
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: install  ## build the manual; then open site/index.html
	$(BIN)/python -m mkdocs build

fill: install  ## write the manual's generated numbers and tables into its pages
	$(BIN)/python -m docs.tools.fill

CASES ?= value_beliefs belief_geometry grokking parts_of_speech it_cortex number_units

casebook: install  ## run the CASES, and put their reports and figures into the manual
	set -e; for case in $(CASES); do \
		$(BIN)/python examples/casebook/$$case.py; \
		mkdir -p docs/stored/casebook/$$case; \
		cp outputs/casebook/$$case/*.json docs/stored/casebook/$$case/; \
		cp outputs/casebook/$$case/figure.png docs/casebook/$$case.png; \
	done
	$(BIN)/python -m docs.tools.fill

BENCHMARKS ?= epoch arena rate agents analyses disrnn scale sweep dry_run tables summary audit audit_speed headline gpu \
	language_model fixed_points known_answers calibration advice dirty matched ceiling use recordings model_recovery \
	false_verdicts

bench: install  ## run the BENCHMARKS on an idle machine, and put their output into the manual
	mkdir -p outputs/benchmarks
	set -e; for name in $(BENCHMARKS); do \
		echo "benchmarks.$$name"; \
		$(BIN)/python -m benchmarks.$$name $(ARGS) > outputs/benchmarks/$$name.md; \
		cp outputs/benchmarks/$$name.md docs/stored/benchmarks/; \
	done
	$(BIN)/python -m docs.tools.fill
