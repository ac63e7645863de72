"""Study files with chosen figures, as a machine with two cores would record them."""

import numpy as np

from mpiclope.core.clock import PHASES
from mpiclope.records import study as record
from mpiclope.records.execution import Execution


def measurement(seconds, held, slowest=1.0, work=None, traffic=None, labels="same", way="root"):
    ranks = len(held)
    traces = int(ranks > 1)
    ones = np.ones(ranks)
    phases = {phase: ones * np.median(seconds) / len(PHASES) for phase in PHASES}
    return record.Measurement(
        seconds=np.array(seconds),
        label_digests=[labels],
        profit=1.0,
        n_clusters=sum(held),
        passes=3,
        cores=2,
        oversubscribed=ranks > 2,
        way=way,
        clusters_held=np.array(held),
        slowest_seconds=np.full(traces, slowest),
        work_seconds=np.tile(work or ones, (traces, 1)),
        traffic=traffic or {},
        execution=Execution(["node"] * ranks, [[0, 1]] * ranks, phases, {}, ones, ones, {}, "2000-01-01"),
        environment={"processor": "any"},
    )


def stored_study(path, grid, measured, costs):
    record.create_study(path, grid)
    for point, result in measured.items():
        record.save_measurement(path, point, result)
    for ranks, seconds in costs.items():
        record.save_costs(path, ranks, seconds)
    return path
