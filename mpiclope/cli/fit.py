"""`mpiclope fit`: cluster an input and store the run."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from mpiclope.cli import checkpoints, memory, outputs, reading
from mpiclope.cli.progress import ProgressDisplay
from mpiclope.options.fit import (
    DEFAULT_BLOCKS,
    DEFAULT_REPLICAS,
    DISTRIBUTIONS,
    MAX_REPULSION,
    METHODS,
    WEIGHTS,
    Settings,
)

if TYPE_CHECKING:
    from mpiclope.core.mpi import Ranks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("clustering").add_argument
    add(
        "-r",
        "--repulsion",
        type=float,
        metavar="R",
        help=f"higher gives tighter clusters; 0 < R <= {MAX_REPULSION} (default: chosen from the data)",
    )
    add("-k", "--clusters", type=int, dest="n_clusters", metavar="K", help="make exactly this many")
    add_search_arguments(add)

    outputs.add_arguments(parser, "row")
    checkpoints.add_arguments(parser)
    memory.add_arguments(parser)
    reading.add_arguments(parser)


def add_search_arguments(add: Callable[..., object]) -> None:
    """The options that `sweep` has too. `add` is a group's `add_argument`."""
    add("--polish", action="store_true", help="merge, split and refine while the profit rises")
    add("--max-passes", type=int, metavar="N", help=f"counting the first (default: {Settings.max_passes})")
    add("--shuffle", action="store_true", help="visit rows in a random order, not the file's")
    add("--seed", type=int, metavar="S", help=f"for every random choice (default: {Settings.seed})")
    add("--method", choices=METHODS, type=str.lower, help=f"(default: {Settings.method})")
    add("--blocks", type=int, metavar="P", help=f"p-clope tries their P! orders (default: {DEFAULT_BLOCKS})")
    add("--replicas", type=int, metavar="D", help=f"shuffles tried in a pass (rw-clope: {DEFAULT_REPLICAS})")
    add("--weights", choices=WEIGHTS, type=str.lower, help="of a table's columns (rw-clope: entropy)")
    add(
        "--distribute",
        choices=DISTRIBUTIONS,
        type=str.lower,
        help="what is dealt across ranks (default: auto)",
    )
    add("--window", type=int, metavar="N", help="rows decided at a time; alone, it deals the clusters")


def settings(args: argparse.Namespace) -> Settings:
    return Settings(**reading.given(args, Settings))


def run(ranks: "Ranks", args: argparse.Namespace) -> None:
    from mpiclope.cli.summary import fit_lines
    from mpiclope.data.rows import JobRows
    from mpiclope.methods.fitting import fit

    asked = ranks.together(lambda: settings(args))
    ranks.on_root(lambda: checkpoints.check(args))
    dataset = reading.read(ranks, args)
    rows = JobRows.of(ranks, dataset.transactions)
    with checkpoints.of(args, rows, dataset.row_weights, asked.for_any_ranks().options()) as kept:
        with ProgressDisplay() as progress:
            hooks = {"on_pass": progress.on_pass, "on_progress": progress.on_progress}
            done = fit(rows, asked, weights=dataset.row_weights, checkpoints=kept, **hooks)
        result = done.record(rows, dataset.description, on_root=True)
        blocks = partial(result.labelled, ranks.memory)
        outputs.deliver(ranks, args, fit_lines(ranks, result), blocks, result.save, kept.discard)
