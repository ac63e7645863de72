"""Times the points of one rank count. Every function here is collective."""

import hashlib
import logging
import math
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np

from mpiclope import driver
from mpiclope.core.clock import Clock
from mpiclope.core.mpi import Ranks
from mpiclope.data.packed import Rows
from mpiclope.data.rows import JobRows
from mpiclope.options.fit import Settings
from mpiclope.options.study import Case, Point
from mpiclope.records import study as record
from mpiclope.records.execution import Execution
from mpiclope.study import cores
from mpiclope.study.inputs import row_source
from mpiclope.study.projection import Trace, measure_costs, trace
from mpiclope.study.tape import Recorder, traffic_of

log = logging.getLogger(__name__)

REPLAY_BUDGET = 3.0  # CPU seconds over all ranks, after which an oversubscribed point is not replayed again
_RECORDED_VARIABLES = (
    "SLURM_CLUSTER_NAME",
    "SLURM_JOB_PARTITION",
    "SLURM_JOB_ID",
    "SLURM_STEP_NODELIST",
    "SLURM_CPU_BIND_TYPE",
    "OMP_NUM_THREADS",
    "MPIR_CVAR_ENABLE_HEAVY_YIELD",
    "OMPI_MCA_mpi_yield_when_idle",
)


class _Repeat(NamedTuple):
    seconds: float
    clustering: driver.Clustering
    execution: Execution


def measure_pending(ranks: Ranks, path: Path, users_rows: JobRows[Rows] | None) -> None:
    """Saves each point as it finishes. Only the root opens `path`. `users_rows` are the user's, if any."""
    study: record.Study = ranks.from_root(lambda: record.load_study(path))
    rows_of = row_source(ranks, study.grid, users_rows)
    seats = ranks.allgather(cores.own_seat())
    if not cores.oversubscribed(seats):
        cores.pin(cores.choose_core(seats, ranks.rank))
        if ranks.size > 1 and ranks.size not in study.costs:
            costs = measure_costs(ranks.comm)
            ranks.on_root(lambda: record.save_costs(path, ranks.size, costs))

    def measure_and_save(point: Point) -> None:
        ranks.on_root(lambda: record.mark(path, [point], "started"))
        measured = _measure(rows_of(point.case), point.case, study.grid.repeats, seats)
        ranks.on_root(lambda: record.save_measurement(path, point, measured))
        remark = f" (more ranks than cores: {measured.cores})" if measured.oversubscribed else ""
        log.info("%s: %.3g s%s", point.name, np.median(measured.seconds), remark)

    for point in study.pending_fits(ranks.size):
        measure_and_save(point)


def _measure(rows: JobRows[Rows], case: Case, repeats: int, seats: list[cores.Seat]) -> record.Measurement:
    ranks = rows.ranks
    settings = Settings(repulsion=case.repulsion, window=case.window, distribute=case.distribute)
    driver.warm_up(rows, settings)
    oversubscribed = cores.oversubscribed(seats)

    n_turns = math.ceil(ranks.size / cores.count_cores(seats).total())

    def fit(on: Ranks) -> driver.Clustering:
        return driver.cluster(replace(rows, ranks=on), settings)

    recorder = Recorder(ranks.comm)
    recorded = [_timed(recorder, fit)] if ranks.size > 1 else []
    timed = recorded if oversubscribed else []
    traces: list[Trace] = []
    for _ in range(repeats):
        if not oversubscribed:
            timed.append(_timed(Ranks(ranks.comm), fit))
        if recorded:
            traces.append(trace(recorder, fit, n_turns))
        if oversubscribed and sum(done.work_seconds.sum() for done in traces) > REPLAY_BUDGET:
            break

    median = sorted(timed, key=lambda repeat: repeat.seconds)[len(timed) // 2]
    return record.Measurement(
        seconds=np.array([repeat.seconds for repeat in timed]),
        label_digests=sorted({_digest(ranks, repeat.clustering.labels) for repeat in timed + recorded}),
        profit=median.clustering.profit,
        n_clusters=len(median.clustering.ages),
        passes=len(median.clustering.passes),
        cores=cores.count_cores(seats).total(),
        oversubscribed=oversubscribed,
        way=median.clustering.way,
        clusters_held=np.array(median.clustering.clusters_held),
        slowest_seconds=np.array([done.slowest_seconds for done in traces]),
        work_seconds=np.array([done.work_seconds for done in traces]).reshape(-1, ranks.size),
        traffic=traffic_of(recorder.tape),
        execution=median.execution,
        environment={"processor": cores.processor()}
        | {name: os.environ[name] for name in _RECORDED_VARIABLES if name in os.environ},
    )


def _digest(ranks: Ranks, labels: np.ndarray) -> str:
    """Of the labels of all ranks."""
    total = hashlib.sha256()

    def add(parts: Iterator[np.ndarray]) -> None:
        for part in parts:
            total.update(part.data)

    ranks.stream_to_root([labels], add)
    return ranks.broadcast_object(total.hexdigest())


def _timed(ranks: Ranks, fit: Callable[[Ranks], driver.Clustering]) -> _Repeat:
    aside = Ranks(ranks.comm)  # keeps what is no part of the fit out of its counts, and off its tape
    aside.allgather(None)  # all start together
    ranks.clock = Clock()
    start = perf_counter()
    clustering = fit(ranks)
    seconds = perf_counter() - start
    aside.clock, aside.collectives = ranks.clock, ranks.collectives
    execution = Execution.gather(aside)
    return _Repeat(max(aside.allgather(seconds)), clustering, execution)
