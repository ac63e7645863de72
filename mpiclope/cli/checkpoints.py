"""The options for checkpoints, which `fit` and `sweep` have."""

import argparse
import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mpiclope.cli import outputs
from mpiclope.core.errors import InputError
from mpiclope.core.paths import output_stem

if TYPE_CHECKING:
    import numpy as np

    from mpiclope.data.rows import JobRows
    from mpiclope.engine.checkpoint import Checkpoints

SECONDS = 30
_SUFFIX = ".checkpoint"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("checkpoints", "Also written on USR1, TERM and INT.").add_argument
    add("--resume", action="store_true", help="continue from the checkpoint, if there is one")
    add("--checkpoint", type=Path, metavar="PATH", help=f"(default: the output's name and {_SUFFIX})")
    add(
        "--checkpoint-every",
        type=float,
        default=SECONDS,
        metavar="SECONDS",
        help=f"(default: {SECONDS}; inf: on signals only)",
    )


def check(args: argparse.Namespace) -> None:
    """These options, and all outputs."""
    if not args.checkpoint_every >= 0:
        raise InputError(f"--checkpoint-every must be 0 seconds or more, not {args.checkpoint_every:g}")
    outputs.check(args, checkpoint=args.checkpoint or f"{outputs.result_path(args)}{_SUFFIX}")


def of(
    args: argparse.Namespace,
    rows: "JobRows[Any]",
    row_weights: "np.ndarray | None",
    options: list[str],
) -> "Checkpoints":
    """Collective. `options` are all that the result depends on, and not how the ranks divide the work."""
    from mpiclope.engine.checkpoint import Checkpoints
    from mpiclope.records import version_1

    def identity_with(digest: str) -> str:
        return " ".join([f"input {digest[:16]}", *options])

    def as_in_version_1() -> str:
        # That version had no row weights, so none of its checkpoints is of a fit that has them.
        return identity_with(version_1.digest(rows)) if row_weights is None else identity

    identity = identity_with(rows.digest if row_weights is None else rows.digest_with(row_weights))
    # Without -o, jobs that run side by side on one input must not use the same checkpoint.
    stem = args.output or f"{output_stem(args.inputs[0])}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"
    path = args.checkpoint or Path(f"{stem}{_SUFFIX}")
    return Checkpoints(rows.ranks, path, identity, args.checkpoint_every, args.resume, as_in_version_1)
