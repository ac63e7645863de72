"""Tries each command's options with each other on 3 ranks: python -m benchmarks.pairs [COMMAND...]

Several options go on one line, until every pair has been on one. A line that has checkpoints is stopped by a
signal and resumed. It must write the labels that one unbroken process does, or be refused as that one is.
"""

import io
import itertools
import logging
import random
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import chdir, redirect_stdout
from functools import cache
from pathlib import Path
from unittest.mock import patch

import h5py
from pyarrow import csv, parquet

from benchmarks.timing import launcher, print_table
from mpiclope.cli import memory
from mpiclope.cli.main import parse
from mpiclope.core.errors import InputError, Interrupted
from mpiclope.core.mpi import Ranks, world
from mpiclope.engine.checkpoint import Checkpoints

_ROWS, _MOST_OPTIONS = 150, 7
SEARCH = (
    "--polish, --max-passes 2, --shuffle, --seed 5, --method p-clope --blocks 2, --replicas 2, "
    "--method rw-clope, --weights entropy, --distribute rows, --distribute clusters, --window 7"
)
ANY = "--memory 400M, --scratch ., --header, --skip-rows 0, --encoding latin-1"
KEPT = "--checkpoint-every 0, --checkpoint kept"
LABELS = "--labels labels.csv, --labels labels.parquet"
TABLE = (
    "--truth group, --row-weights count, --profile spend, --multi sports, --id person, --ignore a, "
    "--category age, --numeric floor, --bins 3, --missing item, --missing-value b1, --fold-case"
)
LONG = "--truth group, --row-weights count, --item-name title, --profile-sum spend, --profile shop"
PREDICT = f"{LABELS}, --scores, -k 2, --names ../names.csv, {ANY}"
KMEANS = (
    "--init ../centres.csv, --seed 5, --iterations 2, --tolerance 0.01, --algorithm direct, "
    "--algorithm tree, --algorithm p-cluster, --algorithm hybrid, --pruning minimax, --leaf-size 8, "
    "--truth group, --id person"
)
COMMANDS = {
    "fit ../table.csv -r 2": f"-k 3, {SEARCH}, {TABLE}, {ANY}, {KEPT}, {LABELS}",
    "fit ../table.csv": f"-k 3, {SEARCH}, {TABLE}",
    "fit ../long.csv --basket person --item good -r 1.5": f"-k 3, {SEARCH}, {LONG}, {LABELS}",
    "sweep ../table.csv -r 1.5,2.5 --shuffles 1": f"{SEARCH}, {KEPT}, --truth group, --row-weights count",
    "predict ../profit.h5 ../table.csv": PREDICT,
    "predict ../mixture.h5 ../table.csv": PREDICT,
    "kmeans ../points.csv -k 4": f"{KMEANS}, {ANY}, {LABELS}",
}

Result = str | dict[str, object]  # the reason for a refusal, or the labels in each file


def write_inputs() -> None:
    chance = random.Random(0)
    files = {
        "table": ["person,group,a,b,c,d,sports,age,floor,count,spend"],
        "long": ["person,group,good,title,shop,count,spend"],
        "points": ["person,group,x,y"],
        "names": ["cluster,name", "0,first"],
    }
    for row in range(_ROWS):
        group, age, floor = chance.randrange(4), chance.uniform(18, 80), chance.randrange(6)
        start, end = f"P{row},g{group}", f"{chance.randrange(4)},{chance.uniform(1, 99):.2f}"
        values = [chance.choice([group] * 12 + [0, 1, 2, 3]) for _ in "abcd"]
        cells = [f"{'abcd'[at]}{value}" * (chance.random() < 0.95) for at, value in enumerate(values)]
        # So few cells are lists that only --multi cuts them.
        sports = ";".join(chance.sample(["golf", "yoga", "judo"], 1 + (row == 70)))
        files["table"].append(f"{start},{','.join(cells)},{sports},{age:.1f},{floor},{end}")
        for good in chance.sample(range(4 * group, 4 * group + 6), 3):
            files["long"].append(f"{start},G{good},good {good},shop {floor},{end}")
        files["points"].append(f"{row},{group},{chance.gauss(group, 0.4):.3f},{chance.gauss(0, 1):.3f}")
    for name, lines in (files | {"centres": files["points"][:5]}).items():
        Path(f"{name}.csv").write_text("\n".join(lines) + "\n")
    for line in "-r 2 -o profit.h5", "-k 4 -o mixture.h5":
        command(Ranks(), f"fit table.csv --truth group {line}")


def command(ranks: Ranks, line: str) -> str:
    """Collective. Returns its standard output."""
    args = parse(line.split())
    memory.bound(ranks, args)
    with redirect_stdout(io.TextIOWrapper(printed := io.BytesIO(), write_through=True)):
        args.run(ranks, args)
        return printed.getvalue().decode()


def outcome(ranks: Ranks, line: str, stop_at: int = 0) -> tuple[Result, int, bool]:
    """Collective. The root's result, its chances to checkpoint, and whether a signal at one stopped it."""
    chances, due, was_stopped = itertools.count(1), Checkpoints.due, False

    def signalled(checkpoints: Checkpoints) -> bool:
        if next(chances) == stop_at and ranks.is_root:
            signal.raise_signal(signal.SIGUSR1)
        return due(checkpoints)

    line += "" if line.startswith("predict") else " -o out.h5"
    folder = Path(ranks.from_root(lambda: tempfile.mkdtemp(dir=Path.cwd())))
    with chdir(folder), patch.object(Checkpoints, "due", signalled):
        try:
            try:
                printed = command(ranks, line)
            except Interrupted:
                printed, was_stopped = command(ranks, f"{line} --resume"), True
        except InputError as refusal:
            return str(refusal), 0, False
    readers = {"labels.csv": csv.read_csv, "labels.parquet": parquet.read_table}
    written = folder.glob("labels.*") if ranks.is_root else ()
    labels = {path.name: readers[path.name](path).to_pydict() for path in written}
    if line.startswith("predict"):
        labels = labels or {"-": printed}
    elif ranks.is_root:
        with h5py.File(folder / "out.h5") as file:
            labels["out.h5"] = file["labels"][:].tolist()
    return labels, next(chances) - 1, was_stopped


def lines(
    options: list[str], refused: dict[frozenset[str], str], done: set[frozenset[str]]
) -> Iterator[list[str]]:
    """Options with many pairs that are not `done`, and none that is `refused`. The caller adds to both."""
    pairs = [
        pair
        for pair in map(frozenset, itertools.combinations(options, 2))
        if len({flag(option) for option in pair}) == 2
    ]
    while first := next((pair for pair in pairs if pair not in done and pair not in refused), None):
        line, allowed = sorted(first), set(pairs) - refused.keys()
        while len(line) < _MOST_OPTIONS:
            joined = {new: {frozenset((new, old)) for old in line} for new in options}
            gains = {new: len(pairs - done) for new, pairs in joined.items() if pairs <= allowed}
            if not any(gains.values()):
                break
            line.append(max(gains, key=gains.__getitem__))
        yield line


def flag(option: str) -> str:
    return option.split()[0]


def try_pairs(ranks: Ranks, base: str, options: list[str], reasons: Counter[str]) -> tuple[object, ...]:
    """Collective. A row of the table. It adds the reasons for refusals to `reasons`."""
    refused: dict[frozenset[str], str] = {}
    done: set[frozenset[str]] = set()
    counts, chance = Counter[str](), random.Random(0)

    @cache
    def alone(line: str) -> tuple[Result, int, bool]:
        found = outcome(Ranks(), line) if ranks.is_root else None
        ranks.sleep_for_all()
        return ranks.broadcast_object(found)

    def compare(some: list[str]) -> None:
        """A refused line loses options until only the cause is left."""
        if isinstance(alone(" ".join([base, *some]))[0], str):
            for option in some[::-1]:
                fewer = [other for other in some if other != option]
                if len(fewer) >= 2 and isinstance(alone(" ".join([base, *fewer]))[0], str):
                    some = fewer
        expected, n_chances, _ = alone(line := " ".join([base, *some]))
        found, _, was_stopped = outcome(ranks, line, chance.randint(1, n_chances // 3 + 1))
        counts.update(lines=1, stopped=was_stopped, wrong=found != expected)
        if found != expected and ranks.is_root:
            print(f"WRONG: {line}: {found!r:.200} for {expected!r:.200}", flush=True)
        pairs = set(map(frozenset, itertools.combinations(some, 2)))
        if not isinstance(expected, str):
            done.update(pairs)
        elif len(some) == 2:
            refused.update(dict.fromkeys(pairs, expected))
            reasons[expected] += 1
        else:  # no two of them are the cause
            for pair in sorted(map(sorted, pairs)):
                compare(pair)

    for some in lines(options, refused, done):
        compare(some)
    return (
        f"`{base.replace('../', '')}`",
        len(done),
        len(refused),
        counts["lines"],
        counts["stopped"],
        counts["wrong"],
    )


def main() -> None:
    if (ranks := world()).size == 1:
        sys.exit(subprocess.call([*launcher(3), sys.executable, "-m", "benchmarks.pairs", *sys.argv[1:]]))
    logging.disable(logging.WARNING)
    reasons = Counter[str]()
    with ranks.abort_on_failure(), tempfile.TemporaryDirectory() as own, chdir(ranks.broadcast_object(own)):
        ranks.on_root(write_inputs)
        bases = [base for base in COMMANDS if base.split()[0] in (sys.argv[1:] or base.split())]
        rows = [try_pairs(ranks, base, COMMANDS[base].split(", "), reasons) for base in bases]
        ranks.sleep_for_all()
    if ranks.is_root:
        print_table(("Command", "Pairs that work", "Refused", "Lines", "Stopped", "Wrong"), rows)
        print_table(("Pairs", "Reason"), ((count, reason) for reason, count in reasons.most_common()))
        sys.exit(any(row[-1] for row in rows))


if __name__ == "__main__":
    main()
