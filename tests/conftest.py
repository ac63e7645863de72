import os
import pkgutil
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from mpiclope.core.mpi import MPICH_GIVES_WAY

# Ranks spin while they wait, and the tests start more of them than there are cores.
os.environ.update(
    MPICH_GIVES_WAY,
    OMPI_MCA_mpi_yield_when_idle="1",
    OMPI_MCA_rmaps_base_oversubscribe="1",
    PRTE_MCA_rmaps_default_mapping_policy=":oversubscribe",
    OMPI_ALLOW_RUN_AS_ROOT="1",
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
)
# Taken before any test starts MPI here: a child must not inherit this process's MPI identity.
ENVIRONMENT = dict(os.environ)
SEARCH_PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

# The same examples on every run, and on every rank.
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_finish(session):
    """Hypothesis draws constants from the modules that are loaded, so all ranks must load the same ones."""
    if session.config.getoption("--with-mpi"):
        for module in pkgutil.walk_packages(import_module("mpiclope").__path__, "mpiclope."):
            if module.name != "mpiclope.__main__":
                import_module(module.name)


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("the public data sets are absent")
    return folder


@pytest.fixture(scope="session")
def mpiexec():
    return os.environ.get("MPIEXEC") or shutil.which("mpiexec", path=SEARCH_PATH)


@pytest.fixture(scope="session")
def python(mpiexec):
    """Runs Python with these arguments, bare or on some ranks."""

    def run(*words, ranks=None, check=True, env=None, timeout=240, **options):
        launcher = [mpiexec, "-n", str(ranks)] if ranks else []
        command = [*launcher, sys.executable, *map(str, words)]
        env = ENVIRONMENT | {"PATH": SEARCH_PATH} | (env or {})
        done = subprocess.run(command, capture_output=True, text=True, env=env, timeout=timeout, **options)
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def mpiclope(python):
    """Runs the command as a user would."""
    return lambda *words, **options: python("-m", "mpiclope", *words, **options)
