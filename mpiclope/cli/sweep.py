"""`mpiclope sweep`: fit at a range of repulsions, into one file."""

import argparse
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mpiclope.cli import checkpoints, fit, memory, outputs, reading
from mpiclope.core.errors import InputError
from mpiclope.options.checks import whole_number
from mpiclope.options.fit import REPULSIONS, Settings

if TYPE_CHECKING:
    from mpiclope.core.mpi import Ranks

MOST_REPULSIONS = 1000
SHUFFLES = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("sweep").add_argument
    add(
        "-r",
        "--repulsions",
        type=_repulsions,
        default=REPULSIONS,
        metavar="RANGE",
        help=f"FIRST:LAST:STEP, or values with commas between (default: {len(REPULSIONS)} "
        f"from {REPULSIONS[0]:g} to {REPULSIONS[-1]:g})",
    )
    add(
        "--shuffles",
        type=int,
        default=SHUFFLES,
        metavar="N",
        help=f"more fits at each r, of shuffled rows, to measure stability (default: {SHUFFLES})",
    )
    add("-o", "--output", type=Path, metavar="SWEEP.h5", help="(default: a new file, named after the input)")
    fit.add_search_arguments(parser.add_argument_group("clustering").add_argument)
    checkpoints.add_arguments(parser)
    memory.add_arguments(parser)
    reading.add_arguments(parser)
    parser.set_defaults(suffix="-sweep.h5", labels=None)


def run(ranks: "Ranks", args: argparse.Namespace) -> None:
    from mpiclope.data.rows import JobRows
    from mpiclope.methods.sweep import sweep
    from mpiclope.report.sweep.listing import describe, lines

    settings = ranks.together(lambda: fit.settings(args))
    ranks.on_root(lambda: _check(args))
    dataset = reading.read(ranks, args)
    rows = JobRows.of(ranks, dataset.transactions)
    if rows.n_filled < 2:
        ranks.refuse(f"a sweep needs two rows with items, and {', '.join(args.inputs)} has fewer")
    options = ["sweep -r", ",".join(map(repr, args.repulsions)), f"--shuffles {args.shuffles}"]
    options += settings.for_any_ranks().options()

    def blocks() -> Iterator[tuple[int, int, Any]]:
        return (
            (point, rows.first + some.start, own[some])
            for point, own in enumerate(labels)
            for some in rows.slices()
        )

    def save(path: Path, everyones: Iterator[Any]) -> None:
        result.save(path, len(rows), everyones)

    with checkpoints.of(args, rows, dataset.row_weights, options) as kept:
        result, labels = sweep(rows, dataset.description, settings, args.repulsions, args.shuffles, kept)
        summary = [*dataset.notes, *lines(describe(result))]
        outputs.deliver(ranks, args, summary, blocks, save, kept.discard)


def _check(args: argparse.Namespace) -> None:
    whole_number("the number of shuffles", args.shuffles, 0)
    checkpoints.check(args)


def _repulsions(text: str) -> list[float]:
    """In decimals, so that 1.1 + 0.2 is the 1.3 that a user would pass to `fit`."""
    try:
        if ":" in text:
            first, last, step = map(Decimal, text.split(":"))
            count = int((last - first) // step) + 1 if step > 0 and last >= first else 0
            values = [first + step * n for n in range(min(count, MOST_REPULSIONS + 1))]
        else:
            values = list(map(Decimal, text.split(",")))
        repulsions = sorted(set(map(float, values)))
    except (ArithmeticError, ValueError):
        raise argparse.ArgumentTypeError(f"expected 1.1:3.9:0.2 or 1.5,2,2.6, not {text!r}") from None
    if not 1 <= len(repulsions) <= MOST_REPULSIONS:
        raise argparse.ArgumentTypeError(f"{text!r} must give 1 to {MOST_REPULSIONS:,} rising values")
    for repulsion in repulsions:
        try:
            Settings(repulsion)
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error)) from None
    return repulsions
