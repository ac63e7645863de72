"""Signals where no checkpoint is near, sent to the launcher. test_long_jobs.py has the rest."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import ENVIRONMENT

from mpiclope import generate

# The command, which stalls for a minute after running {where}. `stall` tells the test that it has begun.
STALLING = """
import sys, time
from pathlib import Path
from mpiclope.cli import main, progress

def stall(*_, **__):
    Path("stalled").touch()
    time.sleep(60)

{where}
sys.exit(main.main())
"""
IMPORTING = "sys.addaudithook(lambda event, about: event == 'import' and about[0] == 'numpy' and stall())"
IN_SECOND_PASS = "progress.ProgressDisplay.on_progress = lambda _, number, *rest: number == 2 and stall()"
WRITING = "from mpiclope.records import execution; execution.Execution.save = stall"
# Replicas of many blocks, each of which takes a tenth of a second.
SLOW_REPLICAS = """
from mpiclope import driver
driver._LEAST_BLOCK = driver._MOST_BLOCK = 16
def slowly(self, progress, run_pass=driver.Driver.run_pass):
    for step in run_pass(self, progress):
        if self.n_steps > 100:
            Path("stalled").touch()
            time.sleep(0.1)
        yield step
driver.Driver.run_pass = slowly
"""
FIT = "fit letters.dat -r 3"


@pytest.fixture
def stop(tmp_path, monkeypatch):
    """Signals the command once it has stalled. Returns its status and its own lines."""
    monkeypatch.chdir(tmp_path)
    generate.write("letters", Path("letters.dat"), 2000)

    def run(where, line, number, launcher=(), env=None):
        words = [*launcher, sys.executable, "-c", STALLING.format(where=where), *line.split()]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(words, text=True, env=ENVIRONMENT | (env or {}), **pipes) as process:
            try:
                while not Path("stalled").exists():
                    assert process.poll() is None, process.stdout.read()
                    time.sleep(0.01)
                process.send_signal(number)
                said = process.communicate(timeout=30)[0]
            finally:
                process.terminate()
        assert "Traceback" not in said
        Path("stalled").unlink()
        return process.returncode, [line for line in said.splitlines() if line.startswith("mpiclope: ")]

    return run


@pytest.mark.parametrize(("name", "status"), [("SIGUSR1", 75), ("SIGTERM", 143), ("SIGINT", 130)])
def test_during_start_up(stop, name, status):
    assert stop(IMPORTING, FIT, signal.Signals[name]) == (status, [f"mpiclope: stopped by {name}"])


def test_while_the_ranks_read(stop, mpiexec):
    os.mkfifo("endless.csv")
    opening = "sys.addaudithook(lambda e, about: e == 'open' and 'endless' in str(about[0]) and stall())"
    ended = stop(opening, "fit endless.csv", signal.SIGUSR1, [mpiexec, "-n", "2"])
    assert ended == (75, ["mpiclope: stopped by SIGUSR1"])


def test_a_step_that_does_not_end_leaves_the_last_checkpoint(stop, mpiexec, mpiclope):
    line = f"{FIT} -o run.h5 --resume --checkpoint-every 0"
    ended = stop(IN_SECOND_PASS, line, signal.SIGUSR1, [mpiexec, "-n", "2"])
    hint = "the same command with --resume continues from run.h5.checkpoint"
    assert ended == (75, [f"mpiclope: stopped by SIGUSR1; {hint}"])
    assert "resuming in pass 1" in mpiclope(*line.split()).stderr


def test_while_the_run_is_written_no_part_of_it_is_left(stop):
    assert stop(WRITING, FIT, signal.SIGTERM) == (143, ["mpiclope: stopped by SIGTERM"])
    assert [path.name for path in Path().iterdir()] == ["letters.dat"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_replicas_write_a_checkpoint_in_the_second_that_open_mpi_gives(stop, number):
    if not shutil.which("mpiexec.openmpi"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs Debian's Open MPI")
    launcher, library = ["mpiexec.openmpi", "-n", "2"], {"MPI4PY_LIBMPI": "libmpi.so.40"}
    stop(SLOW_REPLICAS, f"{FIT} --replicas 4 -o run.h5", number, launcher, library)
    assert Path("run.h5.checkpoint").exists()
