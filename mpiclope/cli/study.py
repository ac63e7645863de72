"""`mpiclope study`: time a grid of inputs and rank counts."""

import argparse
import logging
import math
import sys
import tempfile
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

from mpiclope import __version__
from mpiclope.cli import reading
from mpiclope.core.errors import InputError, Interrupted, Stop
from mpiclope.core.paths import Hdf5Output, check_outputs, print_text
from mpiclope.core.signals import signals
from mpiclope.options.fit import DISTRIBUTIONS, Settings
from mpiclope.options.study import OWN_INPUT, SERIES, STRONG_INPUTS, WEAK_INPUTS, Case, Grid

if TYPE_CHECKING:
    from mpiclope.core.mpi import Ranks
    from mpiclope.data.dataset import Dataset

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def default(values: tuple[int, ...]) -> str:
        return f"(default: {','.join(map(str, values))})"

    add = parser.add_argument
    add(
        "-o",
        "--output",
        type=Path,
        default=Path("study.h5"),
        metavar="STUDY.h5",
        help="continued if it exists (default: study.h5)",
    )
    # The Slurm script gives one, which a later one from the user replaces.
    add(
        "--launcher",
        action="store",
        metavar="COMMAND",
        help="starts ranks, given -n N and a command (default: mpiexec)",
    )
    add("--copy-scripts", type=Path, metavar="FOLDER", help="only write the Slurm scripts there")
    add("--worker", action="store_true", help=argparse.SUPPRESS)

    add = parser.add_argument_group("grid").add_argument
    add("--ranks", type=_counts, metavar="N,N", help=f"rank counts; 1 is always added {default(Grid.ranks)}")
    add(
        "--series",
        type=_series,
        metavar="S,S",
        help=f"of {','.join(SERIES)} (default: all; with INPUT, strong)",
    )
    add("--repeats", type=_count, metavar="N", help=f"of each point (default: {Grid.repeats})")
    add(
        "--letters", type=_counts, metavar="N,N", help=f"rows in the published series {default(Grid.letters)}"
    )
    sizes = [case.rows for case in STRONG_INPUTS + WEAK_INPUTS]
    large = f"{min(sizes):,} to {max(sizes):,} rows"
    add("--scale", type=float, metavar="X", help=f"multiplies the large inputs, of {large}")
    add("-r", "--repulsion", type=float, metavar="R", help="for INPUT, which replaces the large inputs")
    add(
        "--distribute",
        choices=DISTRIBUTIONS,
        type=str.lower,
        help="for INPUT: only this way (default: rows and clusters)",
    )
    add("--window", type=int, metavar="N", help="for INPUT: a fixed window; alone, it deals the clusters")
    reading.add_arguments(parser, required=False)


def run(ranks: "Ranks", args: argparse.Namespace) -> None:
    """Bare, it starts a job for each rank count. Under a launcher it measures that one count."""
    if args.copy_scripts:
        ranks.on_root(lambda: _copy_scripts(args.copy_scripts))
    elif args.worker:
        _measure(ranks, args.output, _read(ranks, args))
    else:
        ranks.on_root(lambda: _check_options(args))
        if ranks.size > 1:
            dataset = _read(ranks, args)
            _open(ranks, args, dataset)
            _measure(ranks, args.output, dataset)
        else:
            _launch(ranks, args)
        ranks.on_root(lambda: _conclude(args.output))


def _launch(ranks: "Ranks", args: argparse.Namespace) -> None:
    from mpiclope.records.inputs import save_dataset
    from mpiclope.study.command import time_commands
    from mpiclope.study.launch import find_launcher, launch_pending

    launcher = find_launcher(args.launcher)
    dataset = _read(ranks, args)
    _open(ranks, args, dataset)
    worker = [sys.executable, "-m", "mpiclope", "study", "--worker", f"--output={args.output.resolve()}"]
    try:
        # Beside the study, since rank 0 may run on a node that cannot see this one's /tmp.
        beside = args.output.resolve().parent
        with signals.raising(), tempfile.TemporaryDirectory(prefix=".study-input-", dir=beside) as folder:
            if dataset is not None:
                worker.append(f"{folder}/input.h5")
                save_dataset(Path(worker[-1]), dataset)
                del dataset  # rank 0 will need the memory
            launch_pending(args.output, launcher, worker)
            users_input = [*reading.words(args), "--", *args.inputs] if args.inputs else []
            time_commands(args.output, launcher, Path(folder), users_input)
    except Interrupted:
        raise Stop(
            f"interrupted: {args.output} keeps its finished points, and the same command continues"
        ) from None


def _measure(ranks: "Ranks", path: Path, dataset: "Dataset | None") -> None:
    from mpiclope.data.rows import JobRows
    from mpiclope.study.measure import measure_pending

    measure_pending(ranks, path, None if dataset is None else JobRows.of(ranks, dataset.transactions))


def _read(ranks: "Ranks", args: argparse.Namespace) -> "Dataset | None":
    """Collective. None, on every rank, if the user gave no INPUT."""
    return reading.read(ranks, args) if args.inputs else None


def _open(ranks: "Ranks", args: argparse.Namespace, dataset: "Dataset | None") -> None:
    """Collective."""
    from mpiclope.data.rows import JobRows

    for note in [] if dataset is None else dataset.notes:
        log.info("%s", note)
    rows = None if dataset is None else JobRows.of(ranks, dataset.transactions)
    identity = None if rows is None else (len(rows), rows.digest)
    ranks.on_root(lambda: _open_file(args.output, _grid(args, identity), ranks.size))


def _open_file(path: Path, grid: Grid, launched: int) -> None:
    """Starts the study's file, or readies it to continue."""
    from mpiclope.records import study as record

    if launched not in grid.ranks:
        raise InputError(
            f"started on {launched} ranks, which is not among --ranks: run the study with no launcher"
        )
    if not path.exists():
        record.create_study(path, grid)
        log.info("%d points to measure", len(grid.points()))
        return

    study = record.load_study(path)
    if study.grid != grid:
        other = "other data" if study.grid.options() == grid.options() else " ".join(study.grid.options())
        raise InputError(f"{path} holds another study ({other}): name a new file with -o")
    if study.creator != f"mpiclope {__version__}":
        raise InputError(f"{path} was timed with {study.creator}: name a new file with -o")
    record.mark(path, [*study.started, *(p for p in study.failed if launched in (1, p.ranks))], "pending")
    log.info("continuing %s: %d of %d points are finished", path, len(study.measured), len(grid.points()))


def _check_options(args: argparse.Namespace) -> None:
    Settings(repulsion=args.repulsion, window=args.window)
    if not args.inputs and (args.repulsion or args.window or args.distribute or reading.words(args)):
        raise InputError(
            "-r, --distribute, --window and the input options apply to an INPUT, and none was given"
        )
    if args.inputs and not args.repulsion:
        raise InputError("give -r with an INPUT: `mpiclope fit` without it prints the one that it chooses")
    if args.inputs and args.scale is not None:
        raise InputError("--scale applies to the generated inputs, which INPUT replaces")
    if args.inputs and args.series == ("published",):
        raise InputError("the published series has its own input: add another to --series")
    if "command" in (args.series or ()) and not all(
        Path(name).is_file() or Path(name).is_dir() for name in args.inputs
    ):
        raise InputError(
            "the command series reads its INPUT again and again, so it must be a file or a folder"
        )
    if args.scale is not None and not (math.isfinite(args.scale) and args.scale > 0):
        raise InputError(f"--scale must be above 0, not {args.scale}")
    check_outputs([Hdf5Output(args.output.absolute(), "study")], args.inputs)


def _grid(args: argparse.Namespace, identity: tuple[int, str] | None) -> Grid:
    """`identity` is the number of rows and the digest of the user's input, if there is one."""
    asked = {name: getattr(args, name) for name in ("series", "repeats", "letters", "scale")}
    asked["ranks"] = args.ranks and tuple(sorted({1, *args.ranks}))
    if identity is not None:
        n_rows, asked["own_digest"] = identity
        asked["series"] = args.series or ("strong",)
        asked["own"] = Case(OWN_INPUT, n_rows, args.repulsion, args.window)
        asked["own_name"] = " ".join(Path(name).name for name in args.inputs)
        if way := Settings(window=args.window, distribute=args.distribute or "auto").way or args.distribute:
            asked["ways"] = (way,)
    return Grid(**{name: value for name, value in asked.items() if value is not None})


def _conclude(path: Path) -> None:
    from mpiclope.records.study import load_study

    study = load_study(path)
    print_text(
        f"{path} holds {len(study.measured)} of {len(study.grid.points())} points: mpiclope report {path}"
    )
    if differing := study.disagreements():
        inputs = ", ".join(f"{case.rows:,} rows of {case.data}" for case in differing)
        raise Stop(f"the study failed: labels differ between runs on {inputs}")
    if study.failed:
        raise Stop(f"{len(study.failed)} of the points failed: the same command tries them again")
    if study.pending():
        print_text("The rest need jobs of their own. With no launcher, the same command measures them all.")


def _copy_scripts(folder: Path) -> None:
    scripts = {folder / script.name: script for script in files("mpiclope.study").joinpath("slurm").iterdir()}
    try:
        if existing := next((path for path in scripts if path.exists()), None):
            raise InputError(f"{existing} exists, and may hold your settings: name another folder")
        folder.mkdir(parents=True, exist_ok=True)
        for path, script in scripts.items():
            text = script.read_bytes()
            path.touch(0o777 if text.startswith(b"#!") else 0o666)
            path.write_bytes(text)
    except OSError as error:
        raise InputError(f"cannot write {error.filename or folder}: {error.strerror}") from error
    print_text(f"Edit {folder / 'settings.sh'}, then run {folder / 'submit.sh'}")


def _count(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1")
    return int(text)


def _counts(text: str) -> tuple[int, ...]:
    return tuple(sorted(set(map(_count, text.split(",")))))


def _series(text: str) -> tuple[str, ...]:
    names = {name.strip() for name in text.lower().split(",")}
    if unknown := names - set(SERIES):
        raise argparse.ArgumentTypeError(f"{min(unknown)!r} is not one of {', '.join(SERIES)}")
    return tuple(name for name in SERIES if name in names)
