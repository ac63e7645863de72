"""Tries CLOPE on some rows of a draw, and sees how well its clusters predict others."""

import math
from dataclasses import replace
from statistics import median_high
from typing import NamedTuple

import numpy as np

from mpiclope import driver
from mpiclope.core.mpi import Ranks
from mpiclope.data.clustering import Clustering
from mpiclope.data.quality import Curve, Gain
from mpiclope.data.rows import JobRows
from mpiclope.methods.polish import polish
from mpiclope.methods.sample import N_FOLDS, Draw, Sample
from mpiclope.methods.sharing import side_by_side
from mpiclope.methods.weights import WeightedRows
from mpiclope.options.fit import Settings

_PASSES = 3
_CELLS = 150_000  # of the rows that CLOPE is tried on
_FEWEST_ROWS, _FEWEST_SWEPT = 40, 1000  # however long they are: to choose r, and for a sweep
_SCORED = 2e7  # items times clusters, unless that leaves too few held-out rows
_HELD_OUT_ROWS = 400  # a small input takes more folds to reach this
# r is sought between the first and the last, where the log of r - 0.9 is halved. Near 1, a small step turns
# sparse baskets from one cluster into singletons.
_FIRST_TRIES, _ENDS, _POLE = (1.15, 1.5, 2.3, 4.0), (1.0, 8.0), 0.9
_HALVINGS = 2


def clustered(sample: Sample, settings: Settings) -> Clustering:
    """Local. The first passes of CLOPE, with the options that change which repulsion is right."""
    quick = replace(settings.single_order().for_any_ranks(), max_passes=min(settings.max_passes, _PASSES))
    rows = JobRows.of(Ranks(), sample.draw.take(sample.picks))
    clustering = driver.cluster(rows, quick)
    return polish(rows, quick, clustering) if settings.polish else clustering


def judged(sample: Sample, labels: np.ndarray, held_out: np.ndarray) -> Curve:
    """Local. It has one level: these clusters of the sample's rows."""
    held_out = held_out[: max(int(_SCORED / sample.draw.mean_length / (labels.max() + 16)), _HELD_OUT_ROWS)]
    rows = sample.code(held_out)
    savings = sample.counts(labels).mixture().savings(sample.draw.take(held_out)) - sample.saved_by_size(rows)
    return Curve.of(savings[:, None] * (labels.max() > 0), rows.weights)


class _Try(NamedTuple):
    """As tuples compare, the best is the greatest."""

    score: float
    balance: float  # 0 for as many clusters as rows in each, and less for more or fewer
    lowness: float  # minus the repulsion
    at_best: float  # the score of a gain that is one standard error higher


def best_repulsion(ranks: Ranks, draw: Draw, settings: Settings) -> float:
    """Collective. Each round tries the middle of the gaps on both sides of the best so far.

    The result is the middle one of those that are within a standard error of the best.
    """
    n_rows, (training, held_out) = max(int(_CELLS / draw.mean_length), _FEWEST_ROWS), draw.fold(0)
    sample, held_out = Sample(draw, training[:n_rows]), held_out[: n_rows // 4]

    def attempt(repulsion: float) -> _Try:
        labels = clustered(sample, replace(settings, repulsion=repulsion)).labels
        count = int(labels.max()) + 1
        gain, balance = judged(sample, labels, held_out).gains[0], -abs(math.log(count * count / len(labels)))
        return _Try(
            gain.score(count), balance, -repulsion, replace(gain, bits=gain.bits + gain.error).score(count)
        )

    tries, waiting = list[_Try](), list(_FIRST_TRIES)
    for _ in range(1 + _HALVINGS):
        tries += side_by_side(ranks, attempt, waiting)
        best, known = -max(tries).lowness, sorted({*_ENDS, *(-each.lowness for each in tries)})
        beside = known[known.index(best) - 1], known[known.index(best) + 1]
        waiting = [round(_POLE + math.sqrt((best - _POLE) * (other - _POLE)), 2) for other in beside]
        waiting = [repulsion for repulsion in waiting if repulsion not in known]
    # The best is often at the edge of a cliff: on other rows, that r gives one giant cluster.
    top = max(tries).score
    return median_high(-each.lowness for each in tries if each.at_best >= top) if top else best


class Trials:
    """The held-out gain at any repulsion, for a sweep. It needs two non-empty rows."""

    def __init__(self, rows: WeightedRows, seed: int) -> None:
        """Collective. Every rank gets the same trials."""
        draw = rows.draw(max(int(_CELLS / rows.mean_length), _FEWEST_SWEPT), seed)
        n_rows = len(draw.observations)
        n_folds = min(N_FOLDS, n_rows, math.ceil(_HELD_OUT_ROWS * N_FOLDS / n_rows))
        self._folds = [
            (Sample(draw, training), held_out) for training, held_out in map(draw.fold, range(n_folds))
        ]

    def gain(self, settings: Settings) -> Gain:
        """Local."""
        curves = [
            judged(sample, clustered(sample, settings).labels, held_out) for sample, held_out in self._folds
        ]
        return Curve.pooled(curves).gains[0]
