"""The options of every command that reads a run's clusters: at which level, and under which names."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mpiclope.core.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa

    from mpiclope.records.run import Run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("clusters").add_argument
    add("-k", type=int, metavar="N", help="merge the run's clusters into N, without a refit")
    add("--names", type=Path, metavar="NAMES.csv", help="your own names: the columns cluster and name")


def add_sorting(parser: argparse.ArgumentParser) -> None:
    purpose = "rank the clusters by a --profile column: COL, or COL=VALUE for one value's share"
    parser.add_argument("--sort", metavar="COL", help=purpose)


def check_kind(args: argparse.Namespace, file: Path) -> None:
    from mpiclope.core.files import open_hdf5

    flags = {"-k": args.k, "--names": args.names, "--sort": getattr(args, "sort", None)}
    if used := [flag for flag, value in flags.items() if value is not None]:
        with open_hdf5(file) as stored:
            if (kind := stored.attrs["kind"]) != "run":
                raise InputError(f"{used[0]} is for what `mpiclope fit` wrote, and {file} is a {kind} file")


def given(args: argparse.Namespace, file: Path) -> dict[str, Any]:
    """The keywords of `RunView` that the command line sets."""
    from mpiclope.records.names import read_names

    check_kind(args, file)
    keywords = {"k": args.k, "names": args.names and read_names(args.names)}
    return {key: value for key, value in keywords.items() if value is not None}


def model(args: argparse.Namespace, file: Path) -> "tuple[Run, pa.Array | None]":
    """The run at its level, without its rows. If the user named any cluster, also the names of all."""
    from mpiclope.records.run import Run
    from mpiclope.report.run.view import RunView

    view = RunView(Run.load(file, rows=False), **given(args, file))
    return view.run, view.all_names if view.run.names else None
