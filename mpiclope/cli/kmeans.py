"""`mpiclope kmeans`: cluster numeric data, and `predict` for its runs."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from mpiclope.cli import memory, outputs, reading
from mpiclope.core.errors import InputError
from mpiclope.options.kmeans import ALGORITHMS, PRUNINGS, KMeansSettings
from mpiclope.options.reading import ReadOptions, flag_of

if TYPE_CHECKING:
    from mpiclope.core.mpi import Ranks
    from mpiclope.kmeans.lloyd import Problem

_FOR_CATEGORIES = ("format", "basket", "item", "category", "bins", "missing", "split", "multi")
_FOR_CLOPE = ("row_weights", "profile", "profile_sum", "item_name")
_HELP = {
    "inputs": "CSV, TSV, ARFF, Parquet, xlsx, .npy or HDF5; - is standard input",
    "numeric": "cluster it, though it looks like an identifier (repeatable)",
} | dict.fromkeys(_FOR_CATEGORIES + _FOR_CLOPE, argparse.SUPPRESS)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("clustering").add_argument
    add("-k", "--clusters", type=int, dest="n_clusters", metavar="K", help="(default: the rows of --init)")
    add("--init", metavar="CENTRES", help="starting centres, as any input or a run (default: k-means++)")
    add("--seed", type=int, metavar="S", help=f"for k-means++ (default: {KMeansSettings.seed})")
    most = f"at most this many (default: {KMeansSettings.max_iterations})"
    add("--iterations", type=int, dest="max_iterations", metavar="N", help=most)
    add("--tolerance", type=float, metavar="T", help="as scikit-learn's tol (default: until no point moves)")

    add = parser.add_argument_group("speed", "These never change the labels.").add_argument
    add("--algorithm", choices=ALGORITHMS, type=str.lower, help="(default: auto, by the data)")
    add(
        "--pruning",
        choices=PRUNINGS,
        type=str.lower,
        help=f"the tree's test (default: {KMeansSettings.pruning})",
    )
    add("--leaf-size", type=int, metavar="N", help=f"of the tree (default: {KMeansSettings.leaf_size})")

    outputs.add_arguments(parser, "point")
    memory.add_arguments(parser)
    reading.add_arguments(parser)
    parser.add_argument("--dataset", metavar="NAME", help="the points, in an HDF5 input that has several")
    for action in parser._actions:
        action.help = _HELP.get(action.dest, action.help)


def run(ranks: "Ranks", args: argparse.Namespace) -> None:
    from mpiclope.cli.summary import kmeans_lines
    from mpiclope.kmeans import lloyd

    result = lloyd.fit(ranks, _problem(ranks, args))
    outputs.deliver(
        ranks, args, kmeans_lines(ranks, result), lambda: result.labelled(ranks.memory), result.save
    )


def predict(ranks: "Ranks", args: argparse.Namespace) -> None:
    """Collective: the rest of `mpiclope predict`, once it has checked the paths."""
    from mpiclope.cli import predicted
    from mpiclope.cli.summary import kmeans_prediction_lines
    from mpiclope.core.mpi import Ranks
    from mpiclope.data.labelled import LabelledRows
    from mpiclope.kmeans import lloyd
    from mpiclope.readers.points import read_point_batches
    from mpiclope.records.kmeans import KMeansRun

    options = ranks.together(lambda: _options(args))
    centres, known = ranks.from_root(lambda: KMeansRun.load_model(args.run_file))
    ranks.compile(lambda: lloyd.predict(Ranks(), centres[:1], centres))

    def batches() -> Iterator[Any]:
        for points, about in read_point_batches(ranks, args.inputs, options, args.dataset, known):
            labels, distances = lloyd.predict(ranks, points, centres)
            rows = LabelledRows(
                labels, about.identifiers, None, {"distance": distances} if args.scores else {}
            )
            yield predicted.Batch(rows, about.truth), about

    predicted.deliver(ranks, args, batches(), kmeans_prediction_lines)


def _problem(ranks: "Ranks", args: argparse.Namespace) -> "Problem":
    """Collective. What is quick to check comes before the reading."""
    from mpiclope.core.mpi import Ranks
    from mpiclope.kmeans.lloyd import Problem
    from mpiclope.readers.points import read_points

    if args.n_clusters is None and args.init is None:
        ranks.refuse("give the number of clusters with -k, or their starting centres with --init")
    settings = ranks.together(lambda: replace(KMeansSettings(1), **reading.given(args, KMeansSettings)))
    options = ranks.together(lambda: _options(args))
    ranks.on_root(lambda: outputs.check(args, also_read=args.init))
    with ranks.clock.phase("read"):
        points, about = read_points(ranks, args.inputs, options, args.dataset)
    if args.init is None:
        return Problem(settings, points, about, None)

    def read_start() -> Any:
        known = about.of_matrix(len(about.axes), about.axes if about.codebook.named else ())
        try:
            return read_points(Ranks(), [args.init], known=known)[0]
        except InputError as error:
            raise InputError(f"--init: {error}") from error

    start = ranks.from_root(read_start)
    return Problem(replace(settings, n_clusters=args.n_clusters or len(start)), points, about, start)


def _options(args: argparse.Namespace) -> ReadOptions:
    for name in _FOR_CATEGORIES + _FOR_CLOPE:
        if getattr(args, name) not in (None, "table"):
            kind = "CLOPE" if name in _FOR_CLOPE else "categorical data"
            raise InputError(f"{flag_of(name)} is for {kind}, and k-means takes a table of numbers")
    return reading.options(args)
