"""`mpiclope fit`: cluster an input and store the run."""

import argparse
import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from mpiclope.cli import memory, outputs, reading
from mpiclope.cli.progress import ProgressDisplay
from mpiclope.core.errors import InputError
from mpiclope.core.paths import output_stem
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

CHECKPOINT_SECONDS = 30
_CHECKPOINT_SUFFIX = ".checkpoint"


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

    add = parser.add_argument_group("checkpoints", "Also written on USR1, TERM and INT.").add_argument
    add("--resume", action="store_true", help="continue from the checkpoint, if there is one")
    add("--checkpoint", type=Path, metavar="PATH", help="(default: RUN.h5.checkpoint)")
    add(
        "--checkpoint-every",
        type=float,
        default=CHECKPOINT_SECONDS,
        metavar="SECONDS",
        help=f"(default: {CHECKPOINT_SECONDS}; inf: on signals only)",
    )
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
    from mpiclope.engine.checkpoint import Checkpoints
    from mpiclope.methods.fitting import fit
    from mpiclope.records import version_1

    asked = ranks.together(lambda: settings(args))
    ranks.on_root(lambda: _check(args))
    dataset = reading.read(ranks, args)
    rows = JobRows.of(ranks, dataset.transactions)
    digest = rows.digest if dataset.row_weights is None else rows.digest_with(dataset.row_weights)
    path, identity = _checkpoint(args, digest, asked)

    def as_in_version_1() -> str:
        if dataset.row_weights is not None:
            return identity  # that version had no row weights, so none of its checkpoints is of this fit
        return _checkpoint(args, version_1.digest(rows), asked)[1]

    with Checkpoints(
        ranks, path, identity, args.checkpoint_every, args.resume, as_in_version_1
    ) as checkpoints:
        with ProgressDisplay() as progress:
            hooks = {"on_pass": progress.on_pass, "on_progress": progress.on_progress}
            done = fit(rows, asked, weights=dataset.row_weights, checkpoints=checkpoints, **hooks)
        result = done.record(rows, dataset.description, on_root=True)
        blocks = partial(result.labelled, ranks.memory)
        outputs.deliver(ranks, args, fit_lines(ranks, result), blocks, result.save, checkpoints.discard)


def _check(args: argparse.Namespace) -> None:
    if not args.checkpoint_every >= 0:
        raise InputError(f"--checkpoint-every must be 0 seconds or more, not {args.checkpoint_every:g}")
    outputs.check(args, checkpoint=args.checkpoint or f"{outputs.result_path(args)}{_CHECKPOINT_SUFFIX}")


def _checkpoint(args: argparse.Namespace, digest: str, asked: Settings) -> tuple[Path, str]:
    """Its path and identity. Neither depends on how the ranks divide the work."""
    identity = " ".join([f"input {digest[:16]}", *asked.for_any_ranks().options()])
    # Without -o, jobs that run side by side on one input must not use the same checkpoint.
    stem = args.output or f"{output_stem(args.inputs[0])}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"
    return args.checkpoint or Path(f"{stem}{_CHECKPOINT_SUFFIX}"), identity
