"""`mpiclope generate`: seeded example data."""

import argparse
from pathlib import Path

from mpiclope.core.errors import InputError
from mpiclope.core.paths import Hdf5Output, check_outputs, standard_output

_KINDS = {
    "shoppers": "a readable table of habits, with a `customer` and a true `segment`",
    "subscribers": "a table of habits and tenure, with each `customer`'s `spend` and whether they `left`",
    "census": "68 columns of codes, from 2,000 groups",
    "baskets": "about 8 of 20,000 unequally common items, from 200 groups",
    "letters": "5 random letters a line",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("kind", choices=_KINDS, help="; ".join(f"{kind}: {what}" for kind, what in _KINDS.items()))
    add("-n", "--rows", type=int, default=1000, metavar="N", help="transactions (default: %(default)s)")
    add("--seed", type=int, default=0, metavar="S", help="default: %(default)s")
    add("--truth", action="store_true", help="start each row with its planted group")
    add("-o", "--output", default="-", metavar="FILE", help="text, .gz or .h5 (default: standard output)")


def run_on_root(args: argparse.Namespace) -> None:
    from mpiclope.generate import write

    if args.rows < 1 or args.seed < 0:
        raise InputError("--rows must be at least 1, and --seed at least 0")
    if args.truth and args.kind == "letters":
        raise InputError("letters have no planted groups for --truth")
    if args.kind == "subscribers" and Path(args.output).suffix.lower() in (".h5", ".hdf5"):
        raise InputError("subscribers have measures to cut into bins: write CSV, and `mpiclope encode` it")
    is_encoded = Path(args.output).suffix.lower() in (".h5", ".hdf5")
    check_outputs([Hdf5Output(args.output, "dataset") if is_encoded else args.output], [])
    path = None if args.output == "-" else Path(args.output)
    try:
        with standard_output():
            write(args.kind, path, args.rows, args.seed, args.truth)
    except MemoryError:
        raise InputError(f"{args.rows:,} rows do not fit in memory") from None
