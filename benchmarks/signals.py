"""How soon a fit answers a signal, in whatever phase: python -m benchmarks.signals [FIT...]

Each fit runs on 2 ranks. Its launcher gets USR1 after a random time, and it is resumed until it ends. An
answer is *kept* if a checkpoint was written after the signal. The labels must be those of an unbroken fit.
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

INPUTS = {
    "census.csv": ("census", 1_000_000),
    "baskets.dat": ("baskets", 300_000),
    "few-baskets.dat": ("baskets", 50_000),
}
FITS = (
    "census.csv -r 3.1",
    "census.csv",
    "census.csv -k 50",
    "census.csv -r 3.1 --replicas 4 --max-passes 3",
    "baskets.dat",
    "few-baskets.dat -r 1.6 --polish",
)
_STOPS = 6  # about, in each fit


def command(folder: Path, fit: str, output: str) -> subprocess.Popen[bytes]:
    words = [*launcher(2), sys.executable, "-m", "mpiclope", "fit", *fit.split(), "-o", output, "--resume"]
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    return subprocess.Popen(words, cwd=folder, **quiet)


def measure(folder: Path, fit: str) -> tuple[object, ...]:
    began = time.monotonic()
    assert command(folder, fit, "unbroken.h5").wait() == 0
    seconds, chance = time.monotonic() - began, random.Random(0)
    checkpoint, answers, n_kept, patience = folder / "run.h5.checkpoint", [], 0, seconds / _STOPS
    while True:
        job = command(folder, fit, "run.h5")
        try:
            assert job.wait(0.5 + patience * chance.uniform(0.5, 1.5)) == 0
            break
        except subprocess.TimeoutExpired:
            sent = time.time()
            job.send_signal(signal.SIGUSR1)
        if (status := job.wait()) == 0:
            break
        assert status == 75, status
        answers.append(time.time() - sent)
        n_kept += checkpoint.exists() and checkpoint.stat().st_mtime >= sent - 0.01
        patience *= 1.2  # to get past the reading, and any long step
    with h5py.File(folder / "run.h5") as resumed, h5py.File(folder / "unbroken.h5") as unbroken:
        is_same = (resumed["labels"][:] == unbroken["labels"][:]).all()
    return f"`{fit}`", seconds, len(answers), n_kept, max(answers, default=0.0), "yes" if is_same else "NO"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, (kind, rows) in INPUTS.items():
            generate.write(kind, Path(folder, name), rows)
        header = "Fit", "Unbroken, s", "Signals", "Kept", "Slowest answer, s", "Same labels"
        print_table(header, (measure(Path(folder), fit) for fit in sys.argv[1:] or FITS))


if __name__ == "__main__":
    main()
