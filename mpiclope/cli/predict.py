"""`mpiclope predict`: label new data with a stored run. Only the root touches files."""

import argparse
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from mpiclope.cli import reading

if TYPE_CHECKING:
    from mpiclope.core.mpi import Ranks
    from mpiclope.data.dataset import Dataset
    from mpiclope.prediction.predict import Prediction


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run_file", type=Path, metavar="RUN.h5", help="what `fit` or `kmeans` wrote")
    add = parser.add_argument_group("output").add_argument
    add(
        "--labels",
        default="-",
        metavar="OUT.csv",
        help="each row's cluster, as CSV or .parquet (default: -, standard output)",
    )
    add("--scores", action="store_true", help="add each row's score and unseen items (k-means: distance)")
    reading.add_arguments(parser)
    parser.add_argument(
        "--dataset", metavar="NAME", help="k-means: the points, in an HDF5 input with several"
    )


def run(ranks: "Ranks", args: argparse.Namespace) -> None:
    if ranks.from_root(lambda: _checked_kind(args)) == "kmeans":
        import_module("mpiclope.cli.kmeans").predict(ranks, args)
        return
    from mpiclope.data.dataset import Dataset
    from mpiclope.prediction.predict import Predictor
    from mpiclope.records.run import Run

    stored = ranks.from_root(lambda: Run.load(args.run_file).without_rows())
    dataset = Dataset.read_on_root(ranks, lambda: reading.read(args, stored.codebook))
    prediction = Predictor(stored).predict(ranks, dataset)
    ranks.on_root(lambda: _deliver(prediction, dataset, args))


def _checked_kind(args: argparse.Namespace) -> str:
    from mpiclope.core.paths import check_outputs
    from mpiclope.core.store import open_hdf5
    from mpiclope.records.labels import check_labels_name

    check_outputs([args.labels], [args.run_file, *args.inputs])
    check_labels_name(args.labels)
    with open_hdf5(args.run_file, "run", "kmeans") as file:
        return file.attrs["kind"]


def _deliver(prediction: "Prediction", dataset: "Dataset", args: argparse.Namespace) -> None:
    from mpiclope.cli.summary import prediction_lines, print_summary
    from mpiclope.records.labels import write_labels

    extras = {"score": prediction.scores, "unseen": prediction.unseen} if args.scores else {}
    write_labels(args.labels, prediction.labels, dataset.identifiers, extras)
    wrote = [] if args.labels == "-" else [f"wrote {args.labels}"]
    print_summary([*prediction_lines(prediction, dataset), *wrote], args.labels)
