"""What starting MPI and compiling kernels promise. tests/runs/test_processes.py has the failures of a fit."""

import os
import shutil
import subprocess
import sys

import pytest
from conftest import ENVIRONMENT

from mpiclope.cli.main import COMMANDS
from mpiclope.core.mpi import _is_built_for_pmix

HELP = """
import sys
from mpiclope.cli.main import COMMANDS, main
for words in [], *([name] for name in COMMANDS):
    try:
        main([*words, "--help"])
    except SystemExit as end:
        assert end.code == 0
print(sorted({"numpy", "numba", "h5py", "mpi4py", "pyarrow", "matplotlib"} & set(sys.modules)))
"""
WITHOUT_MPI = (
    "import sys; sys.modules['mpi4py.MPI'] = None; from mpiclope.cli.main import main; sys.exit(main())"
)
LISTENING = 'from mpiclope.cli.main import main; open("listening", "w"); raise SystemExit(main())'
# Prints how often each rank compiled a small kernel.
COMPILE = """
import logging, numpy as np
from numba.core import event
from mpiclope.core import mpi
from mpiclope.kernels.numbering import note_first_rows
logging.basicConfig()
logging.getLogger("mpiclope").setLevel(logging.INFO)
ranks = mpi.world()
with event.install_recorder("numba:compile") as compilations:
    ranks.compile(lambda: note_first_rows(np.zeros(1, np.int32), 0, np.ones(1, np.int64)))
if compiled := ranks.gather(bool(compilations.buffer)):
    print(compiled)
"""


def test_help_imports_nothing_heavy(python):
    said = python("-c", HELP).stdout
    assert said.count("usage: mpiclope") == 1 + len(COMMANDS)
    assert said.splitlines()[-1] == "[]"


def test_the_first_run_says_that_it_compiles_and_does_so_on_one_rank(python, tmp_path):
    first, second = (python("-c", COMPILE, ranks=2, env={"NUMBA_CACHE_DIR": str(tmp_path)}) for _ in range(2))
    assert (first.stdout, first.stderr.count("compiling kernels")) == ("[True, False]\n", 1)
    assert (second.stdout, second.stderr) == ("[False, False]\n", "")


@pytest.fixture
def both_libraries(python):
    """MPICH's wheel as the library and the launcher, with Debian's Open MPI beside it."""
    vendor = python("-c", "from mpi4py import MPI; print(MPI.get_vendor())").stdout
    if "MPICH" not in vendor or not shutil.which("mpiexec.openmpi"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs MPICH and Debian's Open MPI")


def test_open_mpi_refuses_mpichs_launcher(both_libraries, mpiclope, tmp_path):
    open_mpi = {"MPI4PY_LIBMPI": "libmpi.so.40", "OMPI_MCA_ess_singleton_isolated": "1"}
    done = mpiclope("fit", "any.csv", "-o", tmp_path / "a.h5", ranks=2, env=open_mpi, check=False)
    assert done.returncode == 2
    assert done.stderr.count("mpiclope: the launcher started 2 processes") == 1, done.stderr
    assert not list(tmp_path.iterdir())


def test_mpich_does_no_work_under_open_mpis_launcher(both_libraries, tmp_path):
    command = [sys.executable, "-m", "mpiclope", "fit", "any.csv", "-o", tmp_path / "a.h5"]
    launcher = ["mpiexec.openmpi", "-n", "2"]
    done = subprocess.run([*launcher, *command], env=ENVIRONMENT, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr.count("use this library's own mpiexec")) == (2, 1)
    assert not list(tmp_path.iterdir())


def test_a_long_stream_gets_past_mpichs_launcher_by_name_only(both_libraries, mpiexec, tmp_path):
    """The stream waits for the job to listen, as the output of a slow query would."""
    fit = f"{mpiexec} -n 2 {sys.executable} -c '{LISTENING}' fit -r 2 -o run.h5"
    rows = "(until [ -e listening ]; do sleep 0.05; done; sleep 0.3; yes a b c | head -20000)"

    def shell(line):
        words = "bash", "-c", line
        return subprocess.run(
            words, env=ENVIRONMENT, cwd=tmp_path, capture_output=True, text=True, timeout=60
        )

    refused = shell(f"{rows} | {fit} -")
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
    assert "write <(COMMAND)" in refused.stderr
    assert "20,000 " in shell(f"{fit} <{rows}").stdout


@pytest.mark.parametrize(("n_cpus", "expected"), [(1, "1"), (2, "None")])
def test_mpich_gives_way_only_with_more_ranks_than_cpus(both_libraries, python, n_cpus, expected):
    script = f"""
import os
from mpiclope.core import mpi
for name in mpi.MPICH_GIVES_WAY:
    del os.environ[name]
os.cpu_count = lambda: {n_cpus}
if mpi.world().is_root:
    print(os.environ.get("MPIR_CVAR_CH4_PROGRESS_THROTTLE"))
"""
    assert python("-c", script, ranks=2).stdout.strip() == expected


def test_mpich_that_was_built_for_pmix_is_told_from_the_rest():
    assert _is_built_for_pmix(
        "MPICH configure:\t--with-device=ch4:ucx --with-pmix=/usr/lib/pmix2 --enable-shared"
    )
    assert _is_built_for_pmix("MPICH configure:\t--with-pmi=pmix")
    assert not _is_built_for_pmix("MPICH configure:\t--with-pmix=no --with-pmi=pmi2 --with-pm=hydra")


def test_commands_for_one_process_start_no_mpi_and_run_once(python):
    words = "-c", WITHOUT_MPI, "generate", "letters", "-n", 3
    assert len(python(*words, ranks=2).stdout.splitlines()) == 3
    assert (
        len(python(*words, env={"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0"}).stdout.splitlines()) == 3
    )


def test_a_missing_library_is_one_line_that_says_what_to_do(python):
    done = python("-c", WITHOUT_MPI, "fit", "any.csv", check=False)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "pip install mpich" in done.stderr
