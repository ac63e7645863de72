"""The options that bound a rank's memory, for every command that reads rows."""

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING

from mpiclope.core.errors import InputError

if TYPE_CHECKING:
    from mpiclope.core.mpi import Ranks

_UNITS = "KMGT"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("memory").add_argument
    add(
        "--memory",
        type=_size,
        metavar="SIZE",
        help="of a rank, like 600M or 4G (default: its part of the free)",
    )
    add("--scratch", type=Path, metavar="DIR", help="for rows that do not fit (default: $TMPDIR)")


def bound(ranks: "Ranks", args: argparse.Namespace) -> None:
    """Collective. A command without these options gets their defaults."""
    limit, scratch = getattr(args, "memory", None), getattr(args, "scratch", None)
    ranks.together(lambda: _check(limit, scratch))
    ranks.bound_memory(limit, scratch)


def _check(limit: int | None, scratch: Path | None) -> None:
    from mpiclope.core.memory import LEAST_LIMIT

    if limit is not None and limit < LEAST_LIMIT:
        raise InputError(f"--memory must be at least {LEAST_LIMIT >> 20}M, which is mostly for the libraries")
    if scratch is not None and not scratch.is_dir():
        raise InputError(f"--scratch {scratch} is not a folder")


def _size(text: str) -> int:
    """Units are powers of 1024, as Slurm's are."""
    if not (size := re.fullmatch(rf"(\d+\.?\d*) ?([{_UNITS}])(I?B)?", text.strip().upper())):
        raise argparse.ArgumentTypeError(f"expected a size with its unit, like 600M or 4G, not {text!r}")
    return int(float(size[1]) * 1024 ** (_UNITS.index(size[2]) + 1))
