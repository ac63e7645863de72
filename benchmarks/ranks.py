"""More ranks beside one: the time of the clustering alone, measured on 2 ranks and projected past them.

python -m benchmarks.ranks [INPUT...] [--only measured|projected] [--ranks N,N] [--distribute WAY]
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil

from benchmarks.corners import DATA, FLIGHTS, FLIGHTS_IGNORED, chosen
from benchmarks.size import CENSUS_ROWS
from benchmarks.timing import command_cost, print_table
from mpiclope import generate
from mpiclope.data.dataset import Dataset
from mpiclope.data.transactions import Transactions
from mpiclope.options.fit import DISTRIBUTIONS
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.files import read_files
from mpiclope.records.inputs import save_dataset
from mpiclope.records.run import Run
from mpiclope.records.study import load_study
from mpiclope.report.study.analysis import analyse

Input = tuple[Callable[[], Transactions], float]  # what makes the rows, and the repulsion

TABLES: dict[str, Input] = {
    "census-full": (lambda: generate.census_like(CENSUS_ROWS), 3.1),
    "census-8k-groups": (lambda: generate.census_like(1_000_000, groups=8000), 3.1),
    "census-30k-groups": (lambda: generate.census_like(400_000, groups=30_000), 3.1),
}
OTHERS: dict[str, Input] = {
    "baskets-r1.2": (lambda: generate.baskets(500_000), 1.2),
    "baskets-r2": (lambda: generate.baskets(500_000), 2.0),
    "small-letters": (lambda: generate.letters(5000), 3.0),
    "small-22-columns": (lambda: generate.census_like(8000, columns=22, groups=20), 2.6),
    "small-census": (lambda: generate.census_like(30_000), 3.1),
    "medium-census": (lambda: generate.census_like(300_000), 3.1),
    "small-baskets": (lambda: generate.baskets(50_000), 2.0),
}
# Debian's Open MPI, held to TCP on the loopback interface.
LOOPBACK_TCP = {
    "MPIEXEC": "mpiexec.openmpi",
    "MPI4PY_LIBMPI": "libmpi.so.40",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "tcp,self",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}
CONTENDERS: dict[str, tuple[int, str, dict[str, str]]] = {
    "1 rank": (1, "auto", {}),
    "2 ranks": (2, "auto", {}),
    "By clusters": (2, "clusters", {}),
    "Over TCP": (2, "auto", LOOPBACK_TCP),
}
PHASES = (
    "score",
    "commit",
)  # of the default on 2 ranks: the divided probes, and what dealing adds or repeats


def inputs(data: Path) -> dict[str, Input]:
    def flights() -> Transactions:
        return read_files([str(data / FLIGHTS)], ReadOptions(ignore=FLIGHTS_IGNORED)).transactions[:]

    return TABLES | ({"flights": (flights, 2.5)} if (data / FLIGHTS).exists() else {}) | OTHERS


@contextmanager
def encoded(make: Callable[[], Transactions]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        save_dataset(path := Path(folder, "rows.h5"), Dataset.of(make()))
        yield path


def loopback_bytes() -> int:
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def measure(name: str, given: Input, repeats: int) -> tuple[object, ...]:
    """The contenders take turns, so that a busy moment does not fall on all the repeats of one."""
    runs: dict[str, list[Run]] = {contender: [] for contender in CONTENDERS}
    sent = {}
    with encoded(given[0]) as source:
        output = source.with_name("run.h5")
        for contender, (n_ranks, way, variables) in list(CONTENDERS.items()) * repeats:
            before = loopback_bytes()
            words = "fit", source, "-r", given[1], "--distribute", way, "-o", output
            command_cost(*words, ranks=n_ranks, **variables)
            sent[contender] = loopback_bytes() - before
            runs[contender].append(run := Run.load(output))
            assert np.array_equal(run.labels, runs["1 rank"][0].labels), f"labels differ: {name}, {contender}"
    one, *others = (min(repeated, key=lambda run: run.fit_seconds) for repeated in runs.values())
    figures = (figure for run in others for figure in (run.fit_seconds, one.fit_seconds / run.fit_seconds))
    about = name, len(one.labels), one.n_clusters, others[0].clustering.way
    parts = (float(others[0].execution.seconds[phase].mean()) for phase in PHASES)
    return *about, one.fit_seconds, *figures, sent["Over TCP"] / 2**20, *parts


def project(name: str, given: Input, ranks: str, way: str, repeats: int) -> Iterator[tuple[object, ...]]:
    """The study always runs on 2 ranks as well, since that is where it times the collectives."""
    with encoded(given[0]) as source:
        output = source.with_name("study.h5")
        grid = "--distribute", way, "--ranks", f"2,{ranks}", "--repeats", repeats
        command_cost("study", source, "-r", given[1], *grid, "-o", output)
        scalings = analyse(load_study(output))
    for point, scaling in scalings.items():
        if scaling.projection and scaling.one_rank:
            measured, one, projected = scaling.measurement, scaling.one_rank.median, scaling.projection.median
            rounds, work = (
                float(np.median(measured.slowest_seconds)),
                np.median(measured.work_seconds, axis=0),
            )
            yield (
                *(name, point.ranks, measured.way, one, "" if scaling.projected else scaling.wall.median),
                *(projected, one / projected, rounds, projected - rounds, work[0], work[1:].mean()),
                sum(int(table[:, 1].sum()) for table in measured.traffic.values()),
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="*", metavar="INPUT", help=", ".join([*TABLES, "flights", *OTHERS]))
    parser.add_argument("--only", choices=("measured", "projected"), help="one of the two tables")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--ranks", default="4,8,16", metavar="N,N", help="to project to")
    parser.add_argument("--distribute", choices=DISTRIBUTIONS, default="rows", help="the way to project")
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of public data sets")
    args = parser.parse_args()
    made = inputs(args.data)
    names = chosen(parser, args.inputs, made, args.data)
    if args.only != "projected":
        beside = (title for contender in list(CONTENDERS)[1:] for title in (f"{contender}, s", "Speed-up"))
        print_table(
            ["Input", "Rows", "Clusters", "Way", "1 rank, s", *beside, "Sent over TCP, MB", *PHASES],
            (measure(name, made[name], args.repeats) for name in names),
        )
    if args.only != "measured":
        print_table(
            [
                *("Input", "Ranks", "Way", "1 rank, s", "Measured, s", "Projected, s", "Projected speed-up"),
                *("Rounds, s", "Collectives, s", "Root's CPU, s", "Another rank's CPU, s", "Collectives"),
            ],
            (
                row
                for name in args.inputs or TABLES
                for row in project(name, made[name], args.ranks, args.distribute, args.repeats)
            ),
        )


if __name__ == "__main__":
    main()
