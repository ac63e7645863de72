# Needs only Python 3.11 or later. Everything is installed in .venv; docs/install.md has the details.
PYTHON = python3
VENV = .venv
# MPI=site builds mpi4py with your mpicc (or $MPICC) and leaves the MPICH wheel out. The choice is remembered.
MPI = $(if $(wildcard $(VENV)/mpi-site),site,wheel)
TESTS = --ignore=tests/mpi
WORKERS = 2

BIN = $(VENV)/bin
PIP = $(BIN)/python -m pip --quiet --disable-pip-version-check
MPIEXEC ?= $(if $(filter wheel,$(MPI)),$(BIN)/mpiexec,mpiexec)
# Without stored bytecode, every process that a test starts would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

ifeq ($(filter wheel site,$(MPI)),)
$(error MPI must be wheel or site, not "$(MPI)")
endif

.PHONY: demo install test lint benchmark clean
.NOTPARALLEL:  # two pips must not share an environment

demo: $(VENV)/has-mpiclope
	@mkdir -p demo
	$(BIN)/mpiclope generate shoppers -n 2000 --truth -o demo/shoppers.csv
	$(MPIEXEC) -n 2 $(BIN)/mpiclope fit demo/shoppers.csv -r 2 --truth segment -o demo/run.h5
	$(BIN)/mpiclope show demo/run.h5 --top 5 --items 4

# The install works even if the kernels cannot be kept.
install: $(VENV)/has-mpiclope
	-$(BIN)/mpiclope compile

# tests/test_on_ranks.py runs tests/mpi. A file stays with one worker, so the Slurm tests share one cluster.
test: $(VENV)/extra-test install
	$(BIN)/python -m pytest -n $(WORKERS) --dist loadfile --no-loadscope-reorder -ra $(TESTS)

lint: $(VENV)/extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

benchmark: $(VENV)/extra-bench
	$(BIN)/python -m benchmarks

clean:
	rm -rf $(VENV) build demo dist *.egg-info

$(VENV)/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: set PYTHON")'
	$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }

$(VENV)/mpi-wheel: | $(VENV)/pyvenv.cfg
	$(PIP) install --force-reinstall mpi4py mpich
	@rm -f $(VENV)/mpi-site && touch $@

# The wheel goes first, or the build would take its mpi.h. pip's cache may hold a build for another MPI.
$(VENV)/mpi-site: | $(VENV)/pyvenv.cfg
	@rm -f $(VENV)/mpi-wheel
	$(PIP) uninstall --quiet --yes mpich
	$(PIP) install --force-reinstall --no-cache-dir --no-binary mpi4py mpi4py
	@touch $@

$(VENV)/has-mpiclope: pyproject.toml | $(VENV)/mpi-$(MPI)
	$(PIP) install --editable .
	@touch $@

$(VENV)/extra-%: pyproject.toml | $(VENV)/has-mpiclope
	$(PIP) install --editable '.[$*]'
	@touch $@
