"""Checkpoints, signals, killed ranks and full disks."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

import cases
import h5py
import numpy as np
import pytest
import resuming
from cases import forced, noisy_baskets, noisy_table
from conftest import ENVIRONMENT

from mpiclope import InputError, driver, generate
from mpiclope.cli.main import parse
from mpiclope.core import files as store
from mpiclope.core.mpi import Ranks
from mpiclope.data.clustering import Progress
from mpiclope.engine.checkpoint import Checkpoints
from mpiclope.engine.layouts import BasketLayout, TableLayout, WeightedLayout
from mpiclope.methods.search import search
from mpiclope.options.fit import Settings
from mpiclope.readers.files import read_files

ROWS = 3000
FIT = "fit letters.dat -r 3 -o run.h5 --resume"
CHECKPOINT = Path("run.h5.checkpoint")
# The command, with small blocks so that a small input has many checkpoints. After each block the root
# notes it and idles for $PAUSE seconds. With $KILL_IN_WRITE it dies in the middle of that write.
SMALL_BLOCKS = """
import itertools, math, os, signal, sys, time
from pathlib import Path
from mpi4py import MPI
from mpiclope import driver
from mpiclope.engine import checkpoint
from mpiclope.core.checksums import WrittenFile
from mpiclope.cli import main, progress

driver._LEAST_BLOCK = driver._MOST_BLOCK = 128
checkpoint._MOST_SHARE = math.inf
Path(f"pid-{MPI.COMM_WORLD.rank}").write_text(str(os.getpid()))

def pause(*_):
    Path("under-way").touch()
    time.sleep(float(os.environ.get("PAUSE", 0)))

def write(file, data, write=WrittenFile.write, writes=itertools.count(1)):
    if next(writes) == int(os.environ.get("KILL_IN_WRITE", 0)):
        write(file, bytes(data)[: len(data) // 2])
        signal.raise_signal(signal.SIGKILL)
    return write(file, data)

progress.ProgressDisplay.on_progress, WrittenFile.write = pause, write
sys.exit(main.main())
"""


@pytest.fixture
def unbroken(tmp_path, monkeypatch):
    """The labels of `FIT`, in a folder that holds its input."""
    monkeypatch.chdir(tmp_path)
    generate.write("letters", Path("letters.dat"), ROWS)
    return driver.cluster(cases.job(read_files(["letters.dat"]).transactions), Settings(3)).labels.tolist()


@pytest.fixture
def job(mpiexec):
    """Starts `FIT` on some ranks, slowly, and waits until it is under way."""

    @contextmanager
    def start(options="", ranks=None):
        Path("under-way").unlink(missing_ok=True)
        launcher = [mpiexec, "-n", str(ranks)] if ranks else []
        words = [*launcher, sys.executable, "-c", SMALL_BLOCKS, *f"{FIT} {options}".split()]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(words, text=True, env=ENVIRONMENT | {"PAUSE": "0.1"}, **pipes) as process:
            try:
                while not Path("under-way").exists():
                    assert process.poll() is None, process.stdout.read()
                    time.sleep(0.01)
                yield process
            finally:
                process.terminate()

    return start


def here(line):
    """Runs the command in this process."""
    args = parse(line.split())
    args.run(Ranks(), args)


def stored(path, name):
    with h5py.File(path) as file:
        group = file.get("phases/passes", file)
        return group.attrs[name] if name in group.attrs else group[name][()].tolist()


def signal_rank(rank, number):
    os.kill(int(Path(f"pid-{rank}").read_text()), number)


def interrupted(line=FIT):
    """Leaves a checkpoint from the end of the first pass."""
    with (
        patch(
            "mpiclope.cli.progress.ProgressDisplay.on_progress",
            lambda *_: signal.raise_signal(signal.SIGUSR1),
        ),
        pytest.raises(Exception, match="stopped by SIGUSR1"),
    ):
        here(line)


@pytest.mark.parametrize(
    ("layout", "settings"),
    [
        (TableLayout, Settings(2)),
        (TableLayout, Settings(2.6, shuffle=True, seed=3, window=4)),
        (TableLayout, Settings(2.6, distribute="rows")),
        (BasketLayout, Settings(1.5, shuffle=True, distribute="rows", window=7)),
        (TableLayout, Settings(2, max_passes=2)),
        (TableLayout, Settings(2, method="p-clope", blocks=3)),
        (TableLayout, Settings(2, polish=True, n_clusters=3)),
        (TableLayout, Settings(2, polish=True, method="p-clope", blocks=2)),
        (TableLayout, Settings()),
        (BasketLayout, Settings(2.6, polish=True)),
        (BasketLayout, Settings(1.5)),
        (BasketLayout, Settings(2, replicas=3, shuffle=True)),
        (WeightedLayout, Settings(2, weights="entropy")),
        (WeightedLayout, Settings(2, method="rw-clope", replicas=4, max_passes=4)),
    ],
    ids=lambda value: " ".join(value.options()) if isinstance(value, Settings) else value.__name__,
)
def test_a_fit_resumes_from_every_checkpoint(tmp_path, layout, settings):
    case = (
        noisy_baskets(1, 90, 30, 6, 12, 0.4)
        if layout is BasketLayout
        else noisy_table(1, 90, 5, 3, 12, 0.4, 0.3)
    )

    def fit(ranks, checkpoints):
        found = search(cases.job(case.transactions), settings, checkpoints=checkpoints).clustering
        passes = [(each.moves, each.profit) for each in found.passes]
        return found.labels.tolist(), found.ages.tolist(), passes

    has_search = settings.repulsion is None or settings.n_clusters
    with forced(layout, block_rows=20):
        expected, n_steps = resuming.run(Ranks(), fit, tmp_path / "absent")
        found, copies = resuming.with_every_checkpoint(Ranks(), fit, tmp_path)
        assert found == expected
        assert len(copies) > len(expected[2]), "none is from the middle of a pass"
        for path, n_before in copies[:: 1 + len(copies) // 40]:
            found, n_after = resuming.run(Ranks(), fit, path)
            assert found == expected, path.name
            assert has_search or n_before + n_after == n_steps, "some work was repeated"


def test_a_sweep_resumes_from_every_checkpoint(tmp_path):
    swept = partial(resuming.swept, Settings(), 2)
    with forced(TableLayout, block_rows=25):
        expected, n_steps = resuming.run(Ranks(), swept, tmp_path / "absent")
        for path, n_before in resuming.with_every_checkpoint(Ranks(), swept, tmp_path)[1]:
            assert resuming.run(Ranks(), swept, path) == (expected, n_steps - n_before), path.name


@pytest.mark.parametrize(("name", "status"), [("SIGUSR1", 75), ("SIGTERM", 143), ("SIGINT", 130)])
def test_a_signal_saves_and_stops(unbroken, job, caplog, name, status):
    with job() as process:
        process.send_signal(signal.Signals[name])
        said = process.communicate(timeout=30)[0]
    assert process.returncode == status
    assert said.splitlines()[-1].startswith(f"mpiclope: stopped by {name}")
    assert not Path("run.h5").exists()
    caplog.set_level("INFO", "mpiclope")
    here(FIT)
    assert "resuming" in caplog.text
    assert stored("run.h5", "labels") == unbroken
    assert not CHECKPOINT.exists()


@pytest.mark.parametrize(
    "options",
    ["--shuffle --window 32", "--method p-clope --blocks 4 --max-passes 3", "--replicas 12 --max-passes 3"],
)
def test_one_ranks_signal_stops_all_and_other_ranks_resume(unbroken, job, mpiclope, options):
    here(f"{FIT} {options}".replace("run.h5", "unbroken.h5"))
    with job(options, ranks=2) as process:
        signal_rank(1, signal.SIGUSR1)
        said = process.communicate(timeout=30)[0]
    assert (process.returncode, said.count("stopped by SIGUSR1")) == (75, 1), said
    assert stored(CHECKPOINT, "position") > 0
    assert "resuming" in mpiclope(*f"{FIT} {options}".split(), ranks=3).stderr
    assert stored("run.h5", "labels") == stored("unbroken.h5", "labels")


@pytest.mark.parametrize(("before", "after"), [("rows", "clusters"), ("clusters", "rows")])
def test_a_checkpoint_resumes_in_the_other_way(unbroken, job, mpiclope, before, after):
    with job(f"--distribute {before}", ranks=2) as process:
        signal_rank(1, signal.SIGUSR1)
        process.communicate(timeout=30)
    assert (process.returncode, stored(CHECKPOINT, "position") > 0) == (75, True)
    resumed = mpiclope(*FIT.split(), "--distribute", after, ranks=3)
    assert "resuming" in resumed.stderr
    assert f"on 3 ranks, by {after}" in resumed.stdout
    assert (stored("run.h5", "labels"), stored("run.h5", "distributed")) == (unbroken, after)


def test_killed_ranks_lose_only_the_work_since_the_checkpoint(unbroken, job, python):
    here(FIT.replace("-r 3", "-r 2"))
    earlier, chance, reached = Path("run.h5").read_bytes(), random.Random(0), []

    def check():
        assert Path("run.h5").read_bytes() == earlier
        store.check_hdf5(CHECKPOINT)
        assert len(list(Path().glob(".*.tmp"))) <= 1
        reached.append((len(stored(CHECKPOINT, "passes")), stored(CHECKPOINT, "position")))

    for _ in range(3):  # each dies in one of its first few checkpoints
        words = "-c", SMALL_BLOCKS, *FIT.split(), "--checkpoint-every", 0
        done = python(*words, env={"KILL_IN_WRITE": str(chance.randrange(30, 45))}, check=False)
        assert done.returncode == -signal.SIGKILL
        assert list(Path().glob(".run.h5.checkpoint.*.tmp"))
        check()
    for rank in 1, 0, 1:
        with job("--window 32 --checkpoint-every 0", ranks=2) as process:
            time.sleep(chance.uniform(0, 0.5))
            signal_rank(rank, signal.SIGKILL)
            said = process.communicate(timeout=30)[0]
        assert process.returncode
        assert "Killed" in said  # the launcher's word
        check()
    assert reached == sorted(reached) and reached[0] < reached[-1]
    here(FIT)
    assert stored("run.h5", "labels") == unbroken


def test_a_kill_while_the_result_is_written_loses_nothing(unbroken, python):
    here(FIT.replace("-r 3", "-r 2"))
    interrupted()
    before = Path("run.h5").read_bytes(), CHECKPOINT.read_bytes()
    done = python("-c", SMALL_BLOCKS, *FIT.split(), env={"KILL_IN_WRITE": "5"}, check=False)
    assert (done.returncode, len(list(Path().glob(".run.h5.*.tmp")))) == (-signal.SIGKILL, 1)
    assert (Path("run.h5").read_bytes(), CHECKPOINT.read_bytes()) == before
    here(FIT)
    assert stored("run.h5", "labels") == unbroken
    assert not list(Path().glob(".*.tmp"))


@pytest.fixture
def small_disk(unbroken):
    """A real file system of 1 MB. Where none can be mounted, test_store.py limits the file size instead."""
    disk = Path("disk").absolute()
    disk.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", disk], capture_output=True
    ).returncode:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs the right to mount")
    yield disk
    subprocess.run(["umount", disk], check=True)


@pytest.mark.parametrize(("every", "victim"), [(0, "run.h5.checkpoint"), ("inf", "run.h5")])
def test_a_full_disk(unbroken, small_disk, mpiclope, every, victim):
    line = FIT.replace("run.h5", "disk/run.h5")
    here(line.replace("-r 3", "-r 2"))
    interrupted(line)
    before = {path: path.read_bytes() for path in small_disk.iterdir()}
    # Enough is left to pass the check of the paths.
    (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free - 8192))
    done = mpiclope(*line.split(), "--checkpoint-every", every, ranks=2, check=False, timeout=60)
    said = [text for text in done.stderr.splitlines() if not text.startswith(("pass ", "resuming"))]
    assert (done.returncode, said) == (2, [f"mpiclope: cannot write disk/{victim}: No space left on device"])
    (small_disk / "filler").unlink()
    assert {path: path.read_bytes() for path in small_disk.iterdir()} == before
    here(line)
    assert stored("disk/run.h5", "labels") == unbroken


def test_with_no_checkpoint_or_no_resume_it_starts_afresh(unbroken, caplog):
    caplog.set_level("INFO", "mpiclope")
    here(FIT)
    interrupted()
    here(FIT.removesuffix(" --resume"))
    assert "resuming" not in caplog.text
    assert "starting afresh" in caplog.text
    assert stored("run.h5", "labels") == unbroken


@pytest.mark.parametrize(
    "change", ["-r 2.5", "--shuffle", "--max-passes 7", "--method p-clope", "-k 4", "--polish"]
)
def test_other_settings_are_refused_by_name(unbroken, change):
    interrupted()
    before = CHECKPOINT.read_bytes()
    with pytest.raises(InputError, match=rf"{CHECKPOINT} is of another fit .* this one .*{change}"):
        here(FIT.replace("-r 3", change) if change.startswith("-r ") else f"{FIT} {change}")
    assert CHECKPOINT.read_bytes() == before


def test_other_input_is_refused(unbroken):
    interrupted()
    generate.write("letters", Path("letters.dat"), ROWS, seed=1)
    with pytest.raises(InputError, match=rf"{CHECKPOINT} is of another fit \(input (\w+) .*\(input (?!\1)"):
        here(FIT)


def test_any_damage_to_a_checkpoint_is_noticed(tmp_path):
    path = tmp_path / "checkpoint"
    checkpoints = Checkpoints(Ranks(), path, "a fit", 0, resume=True)
    with checkpoints:
        assert checkpoints.due()
        checkpoints.save(Progress(np.arange(100, dtype=np.int32), np.ones(10), position=50))
    good = path.read_bytes()
    for place in *range(0, len(good), 37), len(good) - 1:
        for damaged in good[:place], good[:place] + bytes([good[place] ^ 1]) + good[place + 1 :]:
            path.write_bytes(damaged)
            with (
                pytest.raises(InputError, match=r"checkpoint is (damaged|not a stored result).*delete it"),
                checkpoints,
            ):
                pass


def test_a_truncated_checkpoint_ends_every_rank_with_one_line(unbroken, mpiclope):
    interrupted()
    os.truncate(CHECKPOINT, 5000)
    done = mpiclope(*FIT.split(), ranks=2, check=False, timeout=60)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert f"{CHECKPOINT}: it is damaged" in done.stderr
    assert CHECKPOINT.stat().st_size == 5000
