"""How soon a command answers a signal, in whatever phase: python -m benchmarks.signals [COMMAND...]

Each runs on 2 ranks. Its launcher gets USR1 after a random time, and it is resumed until it ends. An answer
is *kept* if a checkpoint was written after the signal. The labels must be those of an unbroken run.
"""

import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py

from benchmarks.timing import launcher, print_table
from mpiclope import generate

INPUTS = {"census.csv": ("census", 500_000), "baskets.dat": ("baskets", 30_000)}
COMMANDS = (
    "fit census.csv -r 3.1",
    "fit census.csv -k 50",
    "fit census.csv -r 3.1 --replicas 2 --max-passes 3",
    "fit baskets.dat",
    "fit baskets.dat -r 1.6 --polish",
    "sweep baskets.dat -r 1.4,1.6,1.8 --shuffles 1",
)
_FIRST_SHARE, _GROWTH = 0.25, 1.25  # of the unbroken time, before a signal; it grows, to get past the reading


def start(folder: Path, command: str, output: str) -> subprocess.Popen[bytes]:
    words = [*launcher(2), sys.executable, "-m", "mpiclope", *command.split(), "-o", output, "--resume"]
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    return subprocess.Popen(words, cwd=folder, **quiet)


def measure(folder: Path, command: str) -> tuple[object, ...]:
    began = time.monotonic()
    assert start(folder, command, "unbroken.h5").wait() == 0
    seconds, chance = time.monotonic() - began, random.Random(0)
    checkpoint, answers, n_kept, patience = folder / "run.h5.checkpoint", [], 0, seconds * _FIRST_SHARE
    while True:
        job = start(folder, command, "run.h5")
        try:
            assert job.wait(patience * chance.uniform(0.8, 1.2)) == 0
            break
        except subprocess.TimeoutExpired:
            sent = time.time()
            job.send_signal(signal.SIGUSR1)
        if (status := job.wait()) == 0:
            break
        assert status == 75, status
        answers.append(time.time() - sent)
        n_kept += checkpoint.exists() and checkpoint.stat().st_mtime >= sent - 0.01
        patience *= _GROWTH
    with h5py.File(folder / "run.h5") as resumed, h5py.File(folder / "unbroken.h5") as unbroken:
        is_same = (resumed["labels"][:] == unbroken["labels"][:]).all()
    for output in folder.glob("*.h5"):  # the next command may write another kind of file
        output.unlink()
    return (
        f"`{command}`",
        seconds,
        len(answers),
        n_kept,
        max(answers, default=0.0),
        "yes" if is_same else "NO",
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, (kind, rows) in INPUTS.items():
            generate.write(kind, Path(folder, name), rows)
        header = "Command", "Unbroken, s", "Signals", "Kept", "Slowest answer, s", "Same labels"
        print_table(header, (measure(Path(folder), command) for command in sys.argv[1:] or COMMANDS))


if __name__ == "__main__":
    main()
