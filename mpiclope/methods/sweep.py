"""Fits at a range of repulsions, side by side, and their HDF5 file."""

import json
import logging
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from mpiclope import methods
from mpiclope.dataset import Dataset
from mpiclope.methods.choose import as_good_as_any
from mpiclope.methods.labelling import Balance
from mpiclope.methods.trials import Gain, Trials
from mpiclope.metrics import agreement
from mpiclope.mpi import Ranks
from mpiclope.output.execution import Execution
from mpiclope.output.store import create_hdf5, open_hdf5
from mpiclope.settings import Settings
from mpiclope.transactions import Transactions

log = logging.getLogger(__name__)


class Point(NamedTuple):
    """One fit. NaN stands for what was not measured."""

    repulsion: float
    n_clusters: int
    profit: float
    converged: bool
    largest: float  # the share of rows in the largest cluster
    scattered: float  # and in clusters too small to use
    score: float  # bits saved on a held-out row, by which `fit` chooses r
    score_error: float
    stability: float  # the mean adjusted Rand index between these labels and those of shuffled rows
    purity: float
    nmi: float
    seconds: float


@dataclass(frozen=True)
class Sweep:
    points: list[Point]
    settings: Settings
    shuffles: int
    inputs: list[str]
    digest: str
    execution: Execution

    @property
    def best(self) -> Point:
        """The lowest repulsion whose score is within a standard error of the highest."""
        gains = {point.repulsion: Gain(point.score, point.score_error) for point in self.points}
        chosen = as_good_as_any(gains)[0]
        return next(point for point in self.points if point.repulsion == chosen)

    def save(self, path: Path, labels: Sequence[np.ndarray]) -> None:
        with create_hdf5(path, "sweep") as file:
            file.attrs.update(settings=json.dumps(asdict(self.settings)), shuffles=self.shuffles)
            file.attrs.update(inputs=json.dumps(self.inputs), digest=self.digest)
            file.create_group("points").update(
                zip(Point._fields, zip(*self.points, strict=True), strict=True)
            )
            stored = file.create_dataset("labels", (len(labels), len(labels[0])), np.int32)
            for number, row in enumerate(labels):
                stored[number] = row
            self.execution.save(file)

    @classmethod
    def load(cls, path: Path) -> "Sweep":
        with open_hdf5(path, "sweep") as file:
            columns = [file["points"][name][:].tolist() for name in Point._fields]
            return cls(
                points=[Point(*values) for values in zip(*columns, strict=True)],
                settings=Settings(**json.loads(file.attrs["settings"])),
                shuffles=int(file.attrs["shuffles"]),
                inputs=json.loads(file.attrs["inputs"]),
                digest=file.attrs["digest"],
                execution=Execution.load(file),
            )


def sweep(
    ranks: Ranks, dataset: Dataset | None, settings: Settings, repulsions: Sequence[float], shuffles: int
) -> tuple[Sweep, list[np.ndarray]] | None:
    """Collective: the root passes `dataset`, and gets the sweep and each point's labels.

    Repulsions are dealt to groups of ranks, and the first rank of each group holds the whole input.
    """
    n_groups = min(ranks.size, len(repulsions))
    copies = None
    if dataset is not None:
        given = dataset.transactions, None if dataset.truth is None else dataset.truth.codes
        copies = [given if rank < n_groups else (None, None) for rank in range(ranks.size)]
    methods.warm_up(ranks, None if dataset is None else dataset.transactions, settings)
    transactions, classes = ranks.scatter(copies)
    trials = None if transactions is None else Trials(transactions, settings.seed)

    group, done = ranks.split(ranks.rank % n_groups), []
    share = repulsions[ranks.rank % n_groups :: n_groups]
    for number, repulsion in enumerate(share, 1):
        done += _measure(
            group, transactions, classes, trials, replace(settings, repulsion=repulsion), shuffles
        )
        log.info("r = %g done: %d of rank 0's %d", repulsion, number, len(share))
    group.free()

    found = sorted((each for part in ranks.gather(done) for each in part), key=lambda each: each[0].repulsion)
    execution = Execution.gather(ranks)
    if dataset is None:
        return None
    points, labels = map(list, zip(*found, strict=True))
    inputs = [source.name for source in dataset.sources]
    return Sweep(points, settings, shuffles, inputs, dataset.digest, execution), labels


def _measure(
    group: Ranks,
    transactions: Transactions | None,
    classes: np.ndarray | None,
    trials: Trials | None,
    settings: Settings,
    shuffles: int,
) -> list[Any]:
    """Collective in the group. A list of the point and its labels on the first rank, empty elsewhere."""
    began = perf_counter()
    fit = methods.search(group, transactions, settings).clustering
    seconds, likeness = perf_counter() - began, []
    for seed in np.random.default_rng(settings.seed).integers(2**63, size=shuffles):
        other = methods.search(group, transactions, replace(settings, shuffle=True, seed=int(seed)))
        if alike := agreement(fit.labels, other.clustering.labels):
            likeness.append(alike.ari)
    if trials is None:
        return []
    probe, balance = trials.probe(settings), Balance.of(fit.labels)
    truth = None if classes is None else agreement(fit.labels, classes)
    point = Point(
        repulsion=probe.repulsion,
        n_clusters=len(fit.ages),
        profit=fit.profit,
        converged=fit.converged,
        largest=balance.largest,
        scattered=balance.scattered,
        score=probe.gain.bits,
        score_error=probe.gain.error,
        stability=float(np.mean(likeness)) if likeness else math.nan,
        purity=truth.purity if truth else math.nan,
        nmi=truth.nmi if truth else math.nan,
        seconds=seconds,
    )
    return [(point, fit.labels)]
