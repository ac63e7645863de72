"""`mpiclope kmeans`: cluster numeric data, and `predict` for its runs. Only the root touches files."""

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from mpiclope.cli import memory, outputs, reading
from mpiclope.core.errors import InputError
from mpiclope.options.kmeans import ALGORITHMS, PRUNINGS, KMeansSettings

if TYPE_CHECKING:
    from mpiclope.core.mpi import Ranks
    from mpiclope.data.dataset import InputDescription
    from mpiclope.kmeans.lloyd import Problem

_FOR_CATEGORIES = ("format", "basket", "item", "category", "bins", "missing")
_HELP = {
    "inputs": "CSV, TSV, ARFF, Parquet, xlsx, .npy or HDF5; - is standard input",
    "numeric": "cluster it, though it looks like an identifier (repeatable)",
} | dict.fromkeys(_FOR_CATEGORIES, argparse.SUPPRESS)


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

    result = lloyd.fit(ranks, lambda: _problem(args))
    outputs.deliver(
        ranks, args, kmeans_lines(ranks, result), lambda: result.labelled(ranks.memory), result.save
    )


def predict(ranks: "Ranks", args: argparse.Namespace) -> None:
    """Collective: the rest of `mpiclope predict`, once it has checked the paths."""
    from mpiclope.cli.summary import kmeans_prediction_lines
    from mpiclope.core.mpi import Ranks
    from mpiclope.data.labelled import LabelledRows
    from mpiclope.kmeans import lloyd
    from mpiclope.records.kmeans import KMeansRun

    def read() -> tuple[Any, ...]:
        stored = KMeansRun.load(args.run_file)
        return stored.clustering.centres, *_read(args, stored.input)

    centres, points, about = ranks.keep_on_root(read, lambda got: (got[0], got[1][:0], got[2].without_rows()))
    ranks.compile(lambda: lloyd.predict(Ranks(), centres[:1], centres))
    labels, distances = lloyd.predict(ranks, points, centres)
    own = LabelledRows(labels, about.identifiers, None, {"distance": distances} if args.scores else {})
    outputs.deliver(ranks, args, kmeans_prediction_lines(labels, about), lambda: [own])


def _problem(args: argparse.Namespace) -> "Problem":
    """What is quick to check comes before the reading."""
    from mpiclope.kmeans.lloyd import Problem
    from mpiclope.readers.points import read_points

    if args.n_clusters is None and args.init is None:
        raise InputError("give the number of clusters with -k, or their starting centres with --init")
    settings = replace(KMeansSettings(1), **reading.given(args, KMeansSettings))
    outputs.check(args, also_read=args.init)
    points, about = _read(args)
    start = None
    if args.init is not None:
        try:
            known = about.of_matrix(len(about.axes), about.axes if about.codebook.named else ())
            start = read_points([args.init], known=known)[0]
        except InputError as error:
            raise InputError(f"--init: {error}") from error
        settings = replace(settings, n_clusters=args.n_clusters or len(start))
    return Problem(settings, points, about, start)


def _read(args: argparse.Namespace, known: "InputDescription | None" = None) -> tuple[Any, ...]:
    from mpiclope.readers.points import read_points

    for name in _FOR_CATEGORIES:
        if getattr(args, name) not in (None, "table"):
            raise InputError(f"--{name} is for categorical data, and k-means takes a table of numbers")
    return read_points(args.inputs, reading.options(args), dataset=args.dataset, known=known)
