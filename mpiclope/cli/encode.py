"""`mpiclope encode`: read an input once, for studies and sweeps that read it many times."""

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from mpiclope.cli import memory, reading
from mpiclope.core.paths import Hdf5Output, check_outputs, print_text

if TYPE_CHECKING:
    from mpiclope.core.mpi import Ranks

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DATA.h5", help="the file to write"
    )
    memory.add_arguments(parser)
    reading.add_arguments(parser)


def run(ranks: "Ranks", args: argparse.Namespace) -> None:
    from mpiclope.records.inputs import save_dataset

    ranks.on_root(lambda: check_outputs([Hdf5Output(args.output, "dataset")], args.inputs))
    dataset = reading.read(ranks, args)
    save_dataset(args.output, dataset, ranks)
    for note in dataset.notes:
        log.info("%s", note)
    contents = f"{sum(ranks.allgather(len(dataset))):,} transactions of {len(dataset.codebook):,} items"
    ranks.on_root(lambda: print_text(f"{contents} written to {args.output}"))
