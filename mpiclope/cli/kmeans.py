"""`mpiclope kmeans`: cluster numeric data, and `predict` for its runs. Only the root touches files."""

import argparse
from collections.abc import Iterator
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mpiclope.cli import reading
from mpiclope.core.errors import InputError
from mpiclope.options.kmeans import ALGORITHMS, PRUNINGS, KMeansSettings

if TYPE_CHECKING:
    from mpiclope.core.mpi import Ranks
    from mpiclope.data.dataset import InputDescription
    from mpiclope.records.kmeans import KMeansRun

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

    add = parser.add_argument_group("output").add_argument
    add("-o", "--output", type=Path, metavar="RUN.h5", help="(default: a new file, named after the input)")
    add("--labels", metavar="OUT.csv", help="each point's cluster, as CSV or .parquet; - is standard output")

    reading.add_arguments(parser)
    parser.add_argument("--dataset", metavar="NAME", help="the points, in an HDF5 input that has several")
    for action in parser._actions:
        action.help = _HELP.get(action.dest, action.help)


def run(ranks: "Ranks", args: argparse.Namespace) -> None:
    with ranks.clock.phase("read"):
        options, points, about, start = ranks.on_root(lambda: _problem(args)) or [None] * 4
    from mpiclope.kmeans import lloyd

    result: Any = lloyd.fit(ranks, points, about, ranks.broadcast_object(options), start)
    ranks.on_root(lambda: _deliver(result, args))


def predict(ranks: "Ranks", args: argparse.Namespace) -> None:
    """Collective: the rest of `mpiclope predict`, once it has checked the paths."""
    from mpiclope.core.mpi import Ranks
    from mpiclope.kmeans import lloyd
    from mpiclope.records.kmeans import KMeansRun

    stored: Any = ranks.on_root(lambda: KMeansRun.load(args.run_file))
    read: Any = ranks.on_root(lambda: _read(args, stored.input))
    centres = ranks.broadcast_object(stored and stored.clustering.centres)
    ranks.compile(lambda: lloyd.predict(Ranks(), centres[:1], centres))
    labels, distances = lloyd.predict(ranks, read and read[0], centres)

    def deliver() -> None:
        from mpiclope.cli.summary import print_summary, truth_lines
        from mpiclope.records.labels import write_labels

        about = read[1]
        write_labels(args.labels, labels, about.identifiers, {"distance": distances} if args.scores else {})
        lines = [*_input_lines(len(labels), about), *truth_lines(labels, about.truth)]
        print_summary(lines + [f"wrote {args.labels}"] * (args.labels != "-"), args.labels)

    ranks.on_root(deliver)


def _problem(args: argparse.Namespace) -> tuple[Any, ...]:
    """The options, the points, their description and the start. What is quick to check comes first."""
    from mpiclope.core.paths import STANDARD_STREAM, check_outputs, default_output
    from mpiclope.data.points import check_start
    from mpiclope.readers.points import read_points
    from mpiclope.records.labels import check_labels_name

    if args.n_clusters is None and args.init is None:
        raise InputError("give the number of clusters with -k, or their starting centres with --init")
    asked = {field.name: getattr(args, field.name) for field in fields(KMeansSettings)}
    asked = {name: value for name, value in asked.items() if value is not None}
    options = replace(KMeansSettings(1), **asked)
    if str(args.output) == STANDARD_STREAM:
        raise InputError("HDF5 cannot go to standard output: name a file, and use --labels - for the labels")
    check_labels_name(args.labels)
    output = args.output or default_output(args.inputs[0], ".h5")
    check_outputs([output, args.labels], filter(None, [*args.inputs, args.init]))
    points, about = _read(args)
    start = None
    if args.init is not None:
        try:
            known = about.of_matrix(len(about.axes), about.axes if about.codebook.named else ())
            start = read_points([args.init], known=known)[0]
        except InputError as error:
            raise InputError(f"--init: {error}") from error
        options = replace(options, n_clusters=args.n_clusters or len(start))
    check_start(points, options.n_clusters, start)
    return options, points, about, start


def _read(args: argparse.Namespace, known: "InputDescription | None" = None) -> tuple[Any, ...]:
    from mpiclope.readers.points import read_points

    for name in _FOR_CATEGORIES:
        if getattr(args, name) not in (None, "table"):
            raise InputError(f"--{name} is for categorical data, and k-means takes a table of numbers")
    return read_points(args.inputs, reading.options(args), dataset=args.dataset, known=known)


def _deliver(result: "KMeansRun", args: argparse.Namespace) -> None:
    from mpiclope.cli.summary import print_summary
    from mpiclope.core.paths import save_as_new
    from mpiclope.records.labels import write_labels

    if args.output:
        result.save(args.output)
    wrote = f"wrote {args.output or save_as_new(result.save, args.inputs[0], '.h5')}"
    if args.labels:
        write_labels(args.labels, result.clustering.labels, result.input.identifiers)
        wrote += "" if args.labels == "-" else f" and {args.labels}"
    print_summary([*_fit_lines(result), wrote], args.labels)


def _input_lines(n_points: int, about: "InputDescription") -> Iterator[str]:
    from mpiclope.cli.summary import input_lines
    from mpiclope.core.text import counted

    contents = f"{counted(n_points, 'point')} in {counted(len(about.axes), 'dimension')}"
    return input_lines(about.sources, contents, about.notes)


def _fit_lines(result: "KMeansRun") -> Iterator[str]:
    from mpiclope.cli.summary import truth_lines
    from mpiclope.core.text import counted

    found, execution = result.clustering, result.execution
    yield from _input_lines(len(found.labels), result.input)
    yield (
        f"{counted(len(found.sizes), 'cluster')}, inertia {found.inertia:.9g}, "
        f"{'converged in' if found.converged else 'stopped after'} {counted(found.n_iterations, 'iteration')}"
    )
    yield from (f"  {warning}" for warning in result.warnings())
    distances = found.distances.mean() / len(found.labels)
    yield f"  by {found.algorithm}: {distances:,.2f} distances a point in each iteration"
    yield from truth_lines(found.labels, result.input.truth)
    yield (
        f"read in {execution.seconds['read'][0]:.3f} s, clustered in {result.fit_seconds:.3f} s "
        f"on {counted(execution.n_ranks, 'rank')}"
    )
