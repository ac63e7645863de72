"""`mpiclope compile`: build every kernel now, by running each feature on a few rows."""

import argparse
import logging
import os
from collections.abc import Callable
from contextlib import chdir
from tempfile import TemporaryDirectory, mkdtemp
from time import perf_counter

from mpiclope.core.errors import InputError
from mpiclope.core.paths import print_text
from mpiclope.core.signals import signals

log = logging.getLogger(__name__)
_EXAMPLES = ("generate shoppers -n 300 -o table.csv", "generate baskets -n 300 -o baskets.dat")


def _write_points() -> None:
    import numpy as np

    np.save("points.npy", np.arange(40.0).reshape(20, 2))


def _take_rows() -> None:
    """As several ranks do, to deal rows of items."""
    import numpy as np

    from mpiclope.kernels.ragged import take_rows

    for picks in np.arange(2), np.arange(4)[::2]:
        take_rows(np.arange(5), np.zeros(4, np.int32), picks)


# A step is a command line, or a function for kernels that no small command reaches. The steps of a group
# run in order, in a folder that has the examples. Groups run side by side, so they should share few kernels.
GROUPS: list[list[str | Callable[[], object]]] = [
    [
        "fit baskets.dat -r 2 --distribute rows",
        "fit baskets.dat -r 2 --distribute clusters",
        "fit baskets.dat -r 2 --polish -o run.h5",
        "predict run.h5 baskets.dat",
    ],
    [
        "fit table.csv -r 2 --distribute rows",
        "fit table.csv -r 2 --distribute clusters",
        "fit table.csv -r 2 --shuffle -o run.h5",
        "predict run.h5 table.csv",
        "encode table.csv -o encoded.h5",
        "predict run.h5 encoded.h5",
    ],
    [
        "fit table.csv -r 2 --weights entropy --distribute rows",
        "fit table.csv -r 2 --weights entropy --distribute clusters",
        "fit table.csv -r 2 --weights entropy -o run.h5",
        "predict run.h5 table.csv",
    ],
    [
        _take_rows,
        _write_points,
        "kmeans points.npy -k 2 --algorithm direct",
        "kmeans points.npy -k 2 --algorithm tree -o run.h5",
        "predict run.h5 points.npy",
        "fit table.csv -k 3 -o regrouped.h5",
        "predict regrouped.h5 table.csv",
        "fit baskets.dat -r 1.5 -k 3",
    ],
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-j",
        "--jobs",
        type=int,
        choices=range(1, len(GROUPS) + 1),
        default=min(len(GROUPS), os.cpu_count() or 1),
        metavar="N",
        help="processes that compile side by side (default: %(default)s)",
    )


def run_on_root(args: argparse.Namespace) -> None:
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import active_children, get_context

    from mpiclope.core import kernel_cache

    began = perf_counter()
    log.info("compiling kernels for this CPU, which takes a few minutes the first time")
    pool = ProcessPoolExecutor(args.jobs, get_context("spawn"))
    with signals.raising(), TemporaryDirectory() as folder, pool:
        try:
            for group in [pool.submit(_run_group, number, folder) for number in range(len(GROUPS))]:
                group.result()
        finally:
            for worker in active_children():
                worker.kill()
    print_text(f"the kernels are in {kernel_cache.folder()}, after {perf_counter() - began:.0f} s")


def _run_group(number: int, parent: str) -> None:
    from mpiclope.cli.main import parse
    from mpiclope.core import kernel_cache
    from mpiclope.core.mpi import Ranks

    kernel_cache.folder()  # settled before the working folder changes
    for stream in 1, 2:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    with chdir(mkdtemp(dir=parent)):
        for step in *_EXAMPLES, *GROUPS[number]:
            if isinstance(step, str):
                args = parse(step.split())
                args.run(Ranks(), args)
            else:
                step()
            if kernel_cache.failures:
                raise InputError(kernel_cache.failures[0])
