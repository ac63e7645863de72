"""`mpiclope encode`: read an input once, for studies and sweeps that read it many times."""

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from mpiclope.cli import reading

if TYPE_CHECKING:
    from mpiclope.core.mpi import Ranks

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DATA.h5", help="the file to write"
    )
    reading.add_arguments(parser)


def run(ranks: "Ranks", args: argparse.Namespace) -> None:
    ranks.on_root(lambda: _encode(args))


def _encode(args: argparse.Namespace) -> None:
    from mpiclope.core.paths import check_outputs
    from mpiclope.records.inputs import save_dataset

    check_outputs([args.output], args.inputs)
    dataset = reading.read(args)
    save_dataset(args.output, dataset)
    for note in dataset.notes:
        log.info("%s", note)
    print(f"{len(dataset):,} transactions of {dataset.transactions.n_items:,} items written to {args.output}")
