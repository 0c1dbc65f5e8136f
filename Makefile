# make run      open the console on a sample pool
# make test     lint, check types and imports, and run every test
# make quick    the tests that are not marked slow
# make test-vm  on QEMU guests: NFS, NIS, systemd, a reboot, input devices and cgroups
# make bench    measure Roost beside HTCondor; BENCH="NAME…" chooses benchmarks
# make simulate the pure cores under seeded schedules of faults; SCHEDULES, SEED
# make soak     as root: a real pool under random faults, then an audit; MINUTES, JOBS, FAULTS, SEED
# make fuzz     fuzz each parser for SECONDS; FUZZ="NAME…" chooses targets

PYTHON ?= python3
PYTEST_FLAGS ?=
BENCH ?=
MINUTES ?= 15
JOBS ?= 0
FAULTS ?= 0
SCHEDULES ?= 3000
SEED ?=
SECONDS ?= 60
FUZZ ?=

bin := .venv/bin
pytest := $(bin)/python -m pytest -n 2 --dist loadfile $(PYTEST_FLAGS)

.PHONY: run test test-vm lint quick bench simulate soak fuzz venv install install-dev install-fuzz
.NOTPARALLEL:

run: install
	@$(bin)/roost demo

test: lint
	$(pytest)

lint: install-dev
	$(bin)/ruff check .
	$(bin)/ruff format --check .
	$(bin)/mypy
	$(bin)/lint-imports

quick: install-dev
	$(pytest) -m "not slow"

test-vm: install-dev
	$(bin)/python -m pytest --verbose --exitfirst --no-skips --durations=0 tests/vm/test_pool.py tests/vm/test_owner.py $(PYTEST_FLAGS)

bench: install-dev
	$(bin)/python -m tests.benchmarks $(BENCH)

simulate: install-dev
	$(bin)/python -m tests.support.simulation --count $(SCHEDULES) --seed $(or $(SEED),0)

soak: install-dev
	$(bin)/python -m tests.soak --minutes $(MINUTES) --jobs $(JOBS) --faults $(FAULTS) $(if $(SEED),--seed $(SEED))

fuzz: install-fuzz
	$(bin)/python -m tests.fuzz --seconds $(SECONDS) $(FUZZ)

# A venv is made again unless its own pip runs, which heals one that is half made, moved or copied.
venv:
	@$(bin)/pip --version 2>/dev/null | grep -qF "$$(pwd -P)/.venv/" || { \
	    $(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null || \
	        { echo "Roost needs Python 3.10 or newer as $(PYTHON): install it, or add PYTHON=/path/to/it." >&2; exit 1; }; \
	    $(PYTHON) -c 'import ensurepip, venv' 2>/dev/null || \
	        { echo "Roost needs Python's venv and ensurepip: on Debian and Ubuntu, install python3-venv." >&2; exit 1; }; \
	    echo "Making .venv"; \
	    rm -rf .venv && $(PYTHON) -m venv "$$(pwd -P)/.venv"; }

# The stamp is a copy of the pyproject.toml that was last installed in full.
install-dev: extras := [dev]
install-fuzz: extras := [fuzz]
install install-dev install-fuzz: venv
	@test -x $(bin)/roost && cmp -s pyproject.toml .venv/$@.stamp || { \
	    echo "Installing Roost$(extras) into .venv"; \
	    $(bin)/pip install --quiet --disable-pip-version-check --editable ".$(extras)" && \
	    cp pyproject.toml .venv/$@.stamp; }
	@# An editable install compiles nothing, and under PYTHONDONTWRITEBYTECODE every start would do it anew.
	@$(bin)/python -m compileall -q console daemons
