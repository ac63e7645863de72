"""`mpiclope encode`: read an input once, for studies and sweeps that read it many times."""

import argparse
import logging
from pathlib import Path

from mpiclope.cli import reading
from mpiclope.core.paths import Hdf5Output, check_outputs, print_text

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DATA.h5", help="the file to write"
    )
    reading.add_arguments(parser)


def run_on_root(args: argparse.Namespace) -> None:
    from mpiclope.records.inputs import save_dataset

    check_outputs([Hdf5Output(args.output, "dataset")], args.inputs)
    dataset = reading.read(args)
    save_dataset(args.output, dataset)
    for note in dataset.notes:
        log.info("%s", note)
    print_text(f"{len(dataset):,} transactions of {len(dataset.codebook):,} items written to {args.output}")
