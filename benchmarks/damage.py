"""What damaged files do to the commands: python -m benchmarks.damage [COUNT]

Each seeded damage goes to a copy of one of the program's files, which a command then reads in a process of
its own. It must give the result of the sound file, or one line and status 2.
"""

import io
import os
import random
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.timing import print_table
from mpiclope.cli.main import main as command
from mpiclope.cli.main import parse
from mpiclope.core.errors import Interrupted
from mpiclope.core.mpi import Ranks

ROWS = 20_000  # enough for files of many pages, some of which a command does not read
MAKING = (
    f"generate shoppers -n {ROWS} -o table.csv",
    "generate shoppers -n 200 --seed 1 -o new.csv",
    "encode table.csv --id customer -o encoded.h5",
    "fit encoded.h5 -r 2 -o run.h5",
    "fit encoded.h5 -r 2 -k 4 -o regrouped.h5",
    "sweep new.csv -r 2,3 --shuffles 0 -o sweep.h5",
    "kmeans points.npy -k 5 -o kmeans.h5",
)
# A file, and a command that reads it and prints nothing that varies.
READINGS = (
    ("encoded.h5", "fit encoded.h5 -r 2 -o out.h5 --labels -"),
    ("run.h5", "predict run.h5 new.csv --scores"),
    ("run.h5", "show run.h5 --json"),
    ("regrouped.h5", "predict regrouped.h5 new.csv --scores"),
    ("sweep.h5", "show sweep.h5 --json"),
    ("kmeans.h5", "predict kmeans.h5 points.npy"),
    ("kmeans.h5", "kmeans points.npy --init kmeans.h5 -o out-kmeans.h5 --labels -"),
    ("checkpoint", "fit encoded.h5 -r 2 -o out.h5 --labels - --resume --checkpoint checkpoint"),
)
OUTCOMES = ("harmless", "refused", "wrong result", "traceback", "crash or hang")
_MOST_SECONDS = 60


def damaged(content: bytes, chance: random.Random) -> bytes:
    """A third of the damages are in the first 4 kB, since the rest is mostly plain data."""
    at = chance.randrange(chance.choice([4096, len(content), len(content)]))
    length = min(chance.choice([8, 512, 4096]), len(content) - at)
    elsewhere = chance.randrange(len(content) - length + 1)
    new = chance.choice(
        [
            bytes([content[at] ^ 1 << chance.randrange(8)]),
            bytes(length),
            chance.randbytes(length),
            content[elsewhere : elsewhere + length],
            bytes(len(content) - at),
            None,  # cut short
        ]
    )
    return content[: max(at, 1)] if new is None else content[:at] + new + content[at + len(new) :]


def run(line: str) -> tuple[int, bytes, str]:
    """The status, output and errors of the command. A fork saves the imports, and still exits as usual."""
    sys.stdout.flush()
    if not (child := os.fork()):
        for number, name in (1, "stdout"), (2, "stderr"):
            os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), number)
        signal.alarm(_MOST_SECONDS)
        sys.argv[1:] = line.split()
        sys.exit(command())
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return status, Path("stdout").read_bytes(), Path("stderr").read_text(errors="replace")


def outcome(line: str, expected: bytes) -> str:
    status, output, errors = run(line)
    if status == 0:
        return "harmless" if output == expected else "wrong result"
    if (status, errors.count("\n"), output) == (2, 1, b""):
        return "refused"
    return "traceback" if status > 0 else "crash or hang"


def make_files() -> None:
    np.save("points.npy", np.random.default_rng(0).normal(size=(ROWS, 3)))
    for line in MAKING:
        _here(line)
    stop = patch(
        "mpiclope.cli.progress.ProgressDisplay.on_pass", lambda *_: signal.raise_signal(signal.SIGUSR1)
    )
    with stop, suppress(Interrupted):
        _here(READINGS[-1][1])


def measure(readings: Sequence[tuple[str, str]], count: int) -> None:
    """In the folder that has the files."""
    sound, expected, tallies = {}, {}, {line: Counter[str]() for _, line in readings}
    for name, line in readings:
        Path(name).write_bytes(sound.setdefault(name, Path(name).read_bytes()))
        status, expected[line], errors = run(line)
        assert status == 0 and expected[line], errors
    for seed in range(count):
        name, line = readings[seed % len(readings)]
        Path(name).write_bytes(damaged(sound[name], random.Random(seed)))
        tallies[line][found := outcome(line, expected[line])] += 1
        if found not in OUTCOMES[:2]:
            print(f"seed {seed}, {line}: {found}", *Path("stderr").read_text().splitlines()[-3:], sep="\n  ")
        Path(name).write_bytes(sound[name])
    rows = {
        f"`{line.split(' -')[0]}`{' --resume' * ('--resume' in line)}": tally
        for line, tally in tallies.items()
    }
    rows["All"] = sum(tallies.values(), Counter())
    print_table(
        ("Command", *OUTCOMES), ((name, *(tally[each] for each in OUTCOMES)) for name, tally in rows.items())
    )


def _here(line: str) -> None:
    args = parse(line.split())
    with redirect_stdout(io.TextIOWrapper(io.BytesIO())):
        args.run(Ranks(), args)


def main(count: int = 1000) -> None:
    # In another process, since each fork would delete the folder as it exits.
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "benchmarks.damage", str(count), folder], check=True)


if __name__ == "__main__":
    if len(sys.argv) == 3:
        os.chdir(sys.argv[2])
        make_files()
        measure(READINGS, int(sys.argv[1]))
    else:
        main(*map(int, sys.argv[1:]))
