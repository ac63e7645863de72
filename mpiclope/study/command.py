"""Times the whole `fit` command, from its launch to its last output, since that is what a user waits for."""

import hashlib
import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from time import perf_counter

import numpy as np

from mpiclope import generate
from mpiclope.options.study import Point
from mpiclope.records import study as record
from mpiclope.records.run import Run
from mpiclope.study import cores
from mpiclope.study.launch import run_job, seats_of

log = logging.getLogger(__name__)


def time_commands(path: Path, launcher: Sequence[str], folder: Path, users_input: Sequence[str]) -> None:
    """Local. `users_input` has the files and how to read them, if any. Every node must see `folder`."""
    study = record.load_study(path)
    if not (points := [point for point in study.pending() if point.is_command]):
        return
    case, output = points[0].case, folder / "run.h5"
    if not users_input:
        users_input = [str(folder / "census.csv")]
        generate.write("census", Path(users_input[0]), case.rows)
    outputs = f"--output={output}", f"--labels={folder / 'labels.csv'}"
    fit = [sys.executable, "-m", "mpiclope", "fit", f"--repulsion={case.repulsion}", *outputs, *users_input]
    for point in points:
        _time(path, point, [*launcher, "-n", str(point.ranks)], fit, output, study.grid.repeats)


def _time(path: Path, point: Point, start: list[str], fit: list[str], output: Path, repeats: int) -> None:
    seats = seats_of(start)
    oversubscribed, timed, digests = cores.oversubscribed(seats), [], set()
    # One more run comes first, which may have to compile kernels or bring the input into the page cache.
    for _ in range(1 if oversubscribed else 1 + repeats):
        began = perf_counter()
        status, last_words = run_job([*start, *fit], oversubscribed, is_quiet=True)
        seconds = perf_counter() - began
        if status:
            log.error("%s: failed", point.name)
            return record.mark(path, [point], "failed", error=last_words)
        run = Run.load(output)
        digests.add(hashlib.sha256(run.labels.data).hexdigest())
        timed.append((seconds, run.without_rows()))
    timed = timed[-repeats:]
    median, run = sorted(timed, key=lambda repeat: repeat[0])[len(timed) // 2]
    measurement = record.Measurement(
        seconds=np.array([seconds for seconds, _ in timed]),
        label_digests=sorted(digests),
        profit=run.clustering.profit,
        n_clusters=run.n_clusters,
        passes=len(run.clustering.passes),
        cores=cores.count_cores(seats).total(),
        oversubscribed=oversubscribed,
        way=run.clustering.way,
        clusters_held=np.array(run.clustering.clusters_held),
        slowest_seconds=np.empty(0),
        work_seconds=np.empty((0, point.ranks)),
        traffic={},
        execution=run.execution,
        environment={},
        fit_seconds=run.fit_seconds,
    )
    record.save_measurement(path, point, measurement)
    log.info("%s: %.3g s", point.name, median)
