"""`mpiclope show`: a stored run's clusters, as text or JSON."""

import argparse
import json
from pathlib import Path

from mpiclope.cli import level
from mpiclope.core.errors import InputError
from mpiclope.core.paths import print_text

TOP = 25


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="RUN.h5", help="a run that fit or kmeans wrote")
    which = parser.add_mutually_exclusive_group()
    which.add_argument(
        "--top", type=_count, metavar="N", help=f"the N largest clusters (default: {TOP}; all with --json)"
    )
    which.add_argument("--all", action="store_true", help="every cluster")
    which.add_argument(
        "--cluster", type=_count, nargs="+", action="extend", metavar="LABEL", help="only these clusters"
    )
    parser.add_argument("--items", type=_count, default=5, metavar="N", help="items a cluster (default: 5)")
    level.add_sorting(parser)
    parser.add_argument("--truth", action="store_true", help="the class table of a run fitted with --truth")
    parser.add_argument("--json", action="store_true", help="print JSON, with numbers at full precision")
    level.add_arguments(parser)


def run_on_root(args: argparse.Namespace) -> None:
    from mpiclope.report.kinds import presenter
    from mpiclope.report.listing import Selection

    module = presenter(args.file, "listing")
    top = TOP if args.top is None and not (args.all or args.json) else args.top
    selection = Selection(top, tuple(args.cluster or ()), args.items, args.sort)
    listing = module.describe(module.load(args.file, **level.given(args, args.file)), selection)
    if args.truth and "truth" in listing and not listing["truth"]:
        raise InputError(f"{args.file} holds no classes: give --truth COL to `mpiclope fit` or `kmeans`")
    print_text(json.dumps(listing) if args.json else "\n".join(module.lines(listing)))


def _count(word: str) -> int:
    if not word.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number from 0, not {word!r}")
    return int(word)
