"""`mpiclope predict`: label new data with a stored run, a batch at a time."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mpiclope.cli import level, memory, outputs, reading
from mpiclope.core.paths import check_outputs

if TYPE_CHECKING:
    from mpiclope.core.mpi import Ranks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run_file", type=Path, metavar="RUN.h5", help="what `fit` or `kmeans` wrote")
    add = parser.add_argument_group("output").add_argument
    add(
        "--labels",
        default="-",
        metavar="OUT.csv",
        help="each row's cluster, as CSV or .parquet (default: -, standard output)",
    )
    add(
        "--scores",
        action="store_true",
        help="add each row's score, unseen items and surprise (k-means: distance)",
    )
    level.add_arguments(parser)
    memory.add_arguments(parser)
    reading.add_arguments(parser)
    parser.set_defaults(suffix=None)
    parser.add_argument(
        "--dataset", metavar="NAME", help="k-means: the points, in an HDF5 input with several"
    )


def run(ranks: "Ranks", args: argparse.Namespace) -> None:
    if ranks.from_root(lambda: _checked_kind(args)) == "kmeans":
        from mpiclope.cli import kmeans

        return kmeans.predict(ranks, args)
    from mpiclope.cli import predicted
    from mpiclope.cli.summary import prediction_lines
    from mpiclope.data.labelled import LabelledRows, name_column
    from mpiclope.prediction.predict import Predictor
    from mpiclope.readers.files import read_batches

    options = ranks.together(lambda: reading.options(args))
    stored, names = ranks.from_root(lambda: level.model(args, args.run_file))
    predictor = Predictor(stored)

    def batches() -> Iterator[Any]:
        for batch in read_batches(ranks, args.inputs, options, stored.codebook):
            labels, scores, unseen, surprise = predictor.predict(ranks, batch, surprise=args.scores)
            extras = name_column(labels, names)
            if surprise is not None:
                extras |= {"score": scores, "unseen": unseen, "surprise": surprise}
            rows = LabelledRows(labels, batch.identifiers, None, extras)
            yield predicted.Batch(rows, batch.truth, unseen, batch.row_weights), batch.description

    predicted.deliver(ranks, args, batches(), prediction_lines)


def _checked_kind(args: argparse.Namespace) -> str:
    from mpiclope.core.files import open_hdf5

    outputs.check(args, also_read=args.run_file)
    check_outputs([args.labels], filter(None, [args.names]))
    level.check_kind(args, args.run_file)
    with open_hdf5(args.run_file, "run", "kmeans") as file:
        return file.attrs["kind"]
