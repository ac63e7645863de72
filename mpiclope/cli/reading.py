"""The input options of every command that reads data."""

import argparse
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from mpiclope.options.reading import DEFAULT_BINS, FORMATS, MISSING_RULES, ReadOptions, flag_of

if TYPE_CHECKING:
    from mpiclope.core.mpi import Ranks
    from mpiclope.data.dataset import Dataset


def add_arguments(parser: argparse.ArgumentParser, required: bool = True) -> None:
    kinds = "CSV, baskets, JSON Lines, ARFF, Parquet, xlsx or encoded HDF5; a folder; - is standard input"
    parser.add_argument("inputs", nargs="+" if required else "*", metavar="INPUT", help=kinds)
    add = parser.add_argument_group("input", "Worked out from the file unless given.").add_argument
    add("--format", choices=FORMATS, help="what a row is: a record, a basket, or one item of a basket")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row names the columns")
    add(
        "--header-rows",
        type=int,
        metavar="N",
        help="the header has so many rows, and the first names columns",
    )
    add("--skip-rows", type=int, metavar="N", help="leave out so many lines at the top")
    add("--separator", metavar="CHAR", help="between fields: one character, tab or space")
    add("--encoding", metavar="NAME", help="of the text (default: UTF-8)")
    add("--sheet", metavar="NAME", help="of a workbook, by name or number")
    add("--decimal", metavar="MARK", help="in numbers: . or ,")

    add = parser.add_argument_group("columns", "COL is a name, or a number from 1.").add_argument
    add("--truth", metavar="COL", help="known classes: left out, and compared with the clusters")
    add("--item", metavar="COL", help="long format: the item")
    add(
        "--item-name", metavar="COL", help="long format: the item's description, to show in place of its code"
    )
    add("--row-weights", metavar="COL", help="how many rows each one stands for")
    for flag, purpose in (
        ("--basket", "long format: the key that groups rows into baskets, or a part of it"),
        ("--multi", "its cells list several values, as in golf;yoga"),
        ("--profile", "leave it out, and summarise it for each cluster"),
        ("--profile-sum", "long format: as --profile, of its sum over a basket"),
        ("--ignore", "leave it out"),
        ("--id", "leave it out, and carry it to the labels"),
        ("--category", "keep its values, though it looks like an identifier or a measure"),
        ("--numeric", "cut it into bins, though it looks like codes"),
    ):
        add(flag, action="append", metavar="COL", help=f"{purpose} (repeatable)")
    add("--bins", type=int, metavar="N", help=f"for a numeric column (default: {DEFAULT_BINS}; 0: cut none)")

    add = parser.add_argument_group("values").add_argument
    add("--missing", choices=MISSING_RULES, help="a missing cell adds no item (default), or is a category")
    marker_help = "means missing, in place of ?; an empty cell always does (repeatable)"
    add("--missing-value", action="append", dest="missing_values", metavar="TEXT", help=marker_help)
    add("--split", metavar="MARK", help="a cell is a basket, with this mark between its items")
    add("--fold-case", action="store_const", const=True, help="merge values that differ only in case")


def given(args: argparse.Namespace, kind: Any) -> dict[str, Any]:
    """The fields of a dataclass that the command line sets."""
    return {f.name: value for f in fields(kind) if (value := getattr(args, f.name, None)) is not None}


def options(args: argparse.Namespace) -> ReadOptions:
    return ReadOptions(**given(args, ReadOptions))


def words(args: argparse.Namespace) -> list[str]:
    """The options as words for another command line, without the inputs."""
    typed = []
    for name, value in options(args).given().items():
        flag = flag_of(name)
        if isinstance(value, bool):
            typed.append(flag if value else f"--no-{name}")
        else:
            typed += [f"{flag}={each}" for each in (value if isinstance(value, tuple) else [value])]
    return typed


def read(ranks: "Ranks", args: argparse.Namespace) -> "Dataset":
    """Collective. Each rank gets a run of the inputs' rows."""
    from mpiclope.readers.files import read_files

    with ranks.clock.phase("read"):
        return read_files(args.inputs, ranks.together(lambda: options(args)), ranks=ranks)
