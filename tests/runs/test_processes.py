"""`fit` and `predict` where the process matters: exit codes, ranks, terminals, pipes and signals."""

import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from conftest import ENVIRONMENT

from mpiclope import InputError, generate
from mpiclope.cli.progress import ProgressDisplay
from mpiclope.data.agreement import agreement
from mpiclope.records.run import Run

COMMAND = [sys.executable, "-m", "mpiclope"]
# Each rank starts in a folder of its own, and reports its own exit code.
APART = """
import os, sys
from mpi4py import MPI
from mpiclope.cli.main import main
rank = MPI.COMM_WORLD.rank
if rank:
    os.chdir("elsewhere")
codes = [main(line.split()) for line in sys.argv[1:]]
heavy = [name for name in ("pandas", "sklearn", "matplotlib") if name in sys.modules]
report = MPI.COMM_WORLD.gather((codes, heavy))
if not rank:
    print(report)
"""


def labels(path):
    return Run.load(Path(path)).labels


def test_mushroom_on_two_ranks(mpiclope, data, tmp_path):
    words = "fit", data / "agaricus-lepiota.data", "--truth", 1, "-r", 2.6, "-o", tmp_path / "run.h5"
    said = mpiclope(*words, ranks=2).stdout
    assert [said.count(fact) for fact in ("23 clusters", "profit 2.29863385", "purity 8,092")] == [1, 1, 1]
    run = Run.load(tmp_path / "run.h5")
    majority = agreement(run.labels, run.input.truth.codes).majority
    assert (run.n_clusters, majority, run.execution.n_ranks) == (23, 8092, 2)
    assert run.clustering.profit == pytest.approx(2.29863385, abs=5e-9)


def test_only_the_root_needs_the_files(command, python):
    Path("elsewhere").mkdir()
    Path("out").mkdir()
    generate.write("baskets", Path("till.dat"), 200)
    fits = {"r": ("shoppers.csv", "-r 3"), "k": ("shoppers.csv", "-k 3"), "b": ("till.dat", "-r 2")}
    lines = [
        "fit shoppers.csv -r 3 --window 8 -o out/r.h5 --labels out/r.csv --checkpoint-every 0 --resume",
        "fit shoppers.csv -k 3 -o out/k.h5",
        "fit till.dat -r 2 -o out/b.h5",
        *(f"predict out/{name}.h5 {fits[name][0]} --scores --labels out/{name}-scores.csv" for name in fits),
    ]
    said = python("-c", APART, *lines, ranks=3)
    assert said.stdout.splitlines()[-1] == str([([0] * 6, [])] * 3)
    assert not list(Path("elsewhere").iterdir())

    shared = Run.load(Path("out/r.h5"))
    assert min(shared.clustering.clusters_held) > 0
    assert shared.execution.collectives["maxloc"].min() > 0
    assert shared.execution.seconds["wait"].min() > 0
    for name, (source, options) in fits.items():
        command(f"fit {source} {options} -o alone.h5")
        assert np.array_equal(labels("alone.h5"), labels(f"out/{name}.h5"))
        assert (
            command(f"predict alone.h5 {source} --scores").out == Path(f"out/{name}-scores.csv").read_text()
        )


def test_a_mistake_is_said_once_and_fails_every_rank(command, python):
    Path("elsewhere").mkdir()
    Path("empty.csv").touch()
    Path("bytes.csv").write_bytes(b"a,b\nx,y\nx,\xff\n")
    Path("baskets.dat").write_text("a b c\nb\n")
    causes = {
        "fit absent.csv": "absent.csv",
        "fit empty.csv": "empty",
        "fit bytes.csv": "UTF-8",
        "fit shoppers.csv -r nan": "repulsion",
        "fit shoppers.csv --no-such-option": "--no-such-option",
        "fit shoppers.csv -o absent/run.h5": "cannot write",
        "fit baskets.dat -r 2 --weights entropy": "columns",
        "predict absent.h5 shoppers.csv": "absent.h5",
    }
    said = python("-c", APART, *causes, ranks=2)
    assert said.stdout.strip() == str([([2] * len(causes), [])] * 2)
    for line, cause in zip(said.stderr.splitlines(), causes.values(), strict=True):
        assert line.startswith("mpiclope: ")
        assert cause in line


def test_any_other_exception_ends_the_job(command, python):
    sabotage = """
import sys
from mpi4py import MPI
from mpiclope.methods import fitting
from mpiclope.cli.main import main
if MPI.COMM_WORLD.rank:
    fitting.search = lambda *arguments, **keywords: 1 / 0
sys.exit(main("fit shoppers.csv -r 2 --window 4 -o run.h5".split()))
"""
    done = python("-c", sabotage, ranks=2, check=False, timeout=120)
    assert done.returncode
    assert "rank 1 failed" in done.stderr
    assert "ZeroDivisionError" in done.stderr
    assert not Path("run.h5").exists()


@pytest.mark.parametrize("words", ["fit -r 2 --replicas 2", "sweep -r 2,3"])
def test_a_disk_that_fills_for_one_rank_of_a_group_ends_the_job(command, python, words):
    """Ranks 0 and 2 are a group. Rank 2 needs a scratch file as its fit starts, and may write no byte."""
    sabotage = """
import resource, sys
from mpi4py import MPI
from mpiclope.cli.main import main
from mpiclope.driver import Driver

def take_up(self, order, *rest, take_up=Driver.take_up):
    if order.rows.ranks.rank == 1:
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        order.rows.ranks.memory.limit = order.rows.ranks.memory.room = 0
    take_up(self, order, *rest)

Driver.take_up = take_up
sys.exit(main(sys.argv[1:]))
"""
    line = f"{words} shoppers.csv --distribute rows --scratch . -o run.h5"
    done = python("-c", sabotage, *line.split(), ranks=3, check=False, timeout=60)
    said = [line for line in done.stderr.splitlines() if not line.startswith("r = ")]
    assert (done.returncode, len(said)) == (2, 1), done.stderr
    assert said[0].startswith("mpiclope: rank 2: cannot keep rows in .")
    assert not Path("run.h5").exists()


def test_another_librarys_launcher_is_refused(command, mpiclope):
    done = mpiclope("fit", "shoppers.csv", env={"SLURM_STEP_NUM_TASKS": "4"}, check=False)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert "started 4 processes" in done.stderr


def test_a_terminal_shows_progress_and_is_left_clean(command):
    ours, theirs = pty.openpty()
    words = [*COMMAND, "fit", "shoppers.csv", "-r", "2"]
    with subprocess.Popen(words, stdout=theirs, stderr=theirs, env=ENVIRONMENT | {"TERM": "xterm"}):
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # how a terminal reports its end
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert b"\rpass 1 [" in shown
    assert b"pass 1:" not in shown
    drawn, erased = re.search(rb"\r(pass[^\r]*)\r( +)\rshoppers.csv: 300 transactions", shown).groups()
    assert len(erased) >= len(drawn.decode().rstrip())


def test_a_reader_that_leaves_early_costs_nothing(command):
    ours, theirs = os.pipe()
    os.close(ours)
    words = [*COMMAND, "fit", "shoppers.csv", "-r", "2", "--labels", "-"]
    done = subprocess.run(words, stdout=theirs, stderr=subprocess.PIPE, text=True, env=ENVIRONMENT)
    os.close(theirs)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (0, "wrote shoppers.h5")


@pytest.mark.parametrize("output", ["", "-o letters.h5"])
def test_the_same_command_resumes_after_usr1(command, monkeypatch, caplog, output):
    generate.write("letters", Path("letters.dat"), 500)
    command("fit letters.dat -r 3 -o unbroken.h5")
    line = f"fit letters.dat -r 3 --resume {output}"
    with monkeypatch.context() as patch, pytest.raises(Exception, match="SIGUSR1") as stop:
        patch.setattr(ProgressDisplay, "on_progress", lambda *_: signal.raise_signal(signal.SIGUSR1))
        command(line)
    assert stop.value.exit_code == 75
    [checkpoint] = Path().glob("letters*.checkpoint")
    with pytest.raises(InputError, match=r"-r 3\.0.*-r 2\.0"):
        command(f"{line.replace('-r 3', '-r 2')} --checkpoint {checkpoint}")

    caplog.set_level("INFO", "mpiclope")
    command(f"{line} --window 5")
    assert "resuming" in caplog.text
    assert np.array_equal(labels("letters.h5"), labels("unbroken.h5"))
    assert not checkpoint.exists()
