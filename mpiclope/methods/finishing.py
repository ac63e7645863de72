"""Takes the folds' clusters to a sample that holds no rows out, and looks for the best optimum."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mpiclope.core.mpi import Ranks
from mpiclope.data.likelihood import Counts
from mpiclope.data.quality import Gain
from mpiclope.engine.checkpoint import NoCheckpoints
from mpiclope.kernels.mixture.elementary import LN_2
from mpiclope.methods.membership import ROUGH, Effort, Membership, sweep_effort, wider
from mpiclope.methods.reassigning import reassigned
from mpiclope.methods.sample import N_FOLDS, Sample
from mpiclope.methods.sharing import as_needed, side_by_side

_EFFORT = 150_000_000  # of one start, for its moves and again for its last sweeps
_FEWEST_SWEEPS = 50  # that the effort must allow, for moves to be made at all
_TRIED = 20, 1e-3  # the most sweeps before a move is judged, and the share of the rows that may still move
_LAST_SWEEPS, _SETTLED = (4, 100), 2e-4  # the same at the end, with a range for the sweeps
_SPLIT_SWEEPS = 6
_WIDENING_EFFORT = 600_000_000
_WIDENING_RISE = 0.02  # in the mean log-likelihood, for another round of widening
_SAME = 1e-3  # a smaller rise in the mean log-likelihood is taken for the same optimum
# As shares of the gain. Less doubt is not worth a search, and with more, firm labels distort the clusters.
_DOUBT, _CLEARLY_FIRMER = (0.01, 0.08), 0.003
_DOUBT_ERRORS = 3  # nor may the doubt be over so many standard errors of the gain
_FIRM_STARTS = 2
_CONFIRMING_STARTS = 4  # once so many have reached the best optimum, the others are not tried


class _Optimum(NamedTuple):
    merit: tuple[int, float]
    labels: np.ndarray
    counts: Counts


def finish(
    ranks: Ranks, sample: Sample, starts: Sequence[np.ndarray], n_clusters: int, gain: Gain, seed: int
) -> tuple[int, Counts]:
    """Collective. Which of the labels in `starts` led to the best clusters, and those.

    The best are the likeliest, with one exception. A row gets one label, so doubt between clusters is a loss.
    Where that loss is small, a search with firm labels follows. If it clearly beats all the likely optima by
    that measure, its clusters are about as likely and more distinct.
    """

    def improved(on: Sample, starts: Sequence[np.ndarray]) -> list[_Optimum]:
        def one(n: int) -> _Optimum:
            return _improved(on, starts[n], n_clusters, np.random.default_rng([seed, N_FOLDS + n]))

        optima = []
        for optimum in as_needed(ranks, one, range(len(starts))):
            optima.append(optimum)
            count, highest = max(each.merit for each in optima)
            if sum(each.merit > (count, highest - _SAME) for each in optima) >= _CONFIRMING_STARTS:
                break
        return optima

    def firmed(optimum: _Optimum) -> float:
        return Membership.of_labels(sample.firm(), optimum.labels).settled(Effort(), *ROUGH).log_likelihood

    optima = improved(sample, starts)
    winner, best = max(enumerate(optima), key=lambda pair: pair[1].merit)
    if _has_moves(sample, n_clusters):
        count, to_beat = best.merit[0], max(side_by_side(ranks, firmed, optima))
        doubt = (best.merit[1] - to_beat) / LN_2
        if _DOUBT[0] * gain.bits < doubt < min(_DOUBT[1] * gain.bits, _DOUBT_ERRORS * gain.error):
            firmest = max(improved(sample.firm(), [best.labels] * _FIRM_STARTS), key=lambda each: each.merit)
            best = firmest if firmest.merit > (count, to_beat + _CLEARLY_FIRMER * gain.bits * LN_2) else best
    return winner, best.counts


def finish_many(
    ranks: Ranks,
    checkpoints: NoCheckpoints,
    sample: Sample,
    starts: Sequence[np.ndarray],
    n_clusters: int,
    seed: int,
) -> tuple[int, Counts]:
    """Collective. `finish` for more than `MOST_CLUSTERS`."""
    ends = [
        reassigned(ranks, checkpoints, sample, labels, n_clusters, seed, N_FOLDS + n)
        for n, labels in enumerate(starts)
    ]
    merits = [(labels.max(), score) for labels, score in ends]
    winner = merits.index(max(merits))
    return winner, sample.counts(ends[winner][0])


def _has_moves(sample: Sample, n_clusters: int) -> bool:
    return n_clusters > 1 and _FEWEST_SWEEPS * sweep_effort(sample, n_clusters) < _EFFORT


def _improved(sample: Sample, labels: np.ndarray, n_clusters: int, rng: np.random.Generator) -> _Optimum:
    """Local. A move keeps some clusters, splits them and merges back. It ends once every kind has failed."""
    effort = Effort()
    best, failures = Membership.of_labels(sample, labels).settled(effort, 1), 0
    moves = [
        (n_clusters - 2, n_clusters + 2),
        (1, n_clusters),  # which begins afresh
        (n_clusters, wider(n_clusters)),
        (n_clusters // 2, n_clusters + 3),
    ]
    if _has_moves(sample, n_clusters):
        best = best.settled(effort, *_TRIED)
        while failures < len(moves) and effort.spent < _EFFORT:
            n_kept, width = moves[failures]
            tried = best.only(rng.permutation(best.n_clusters)[: max(n_kept, 1)]).settled(effort, 2)
            tried = tried.split(rng, width).settled(effort, _SPLIT_SWEEPS, ROUGH[1])
            tried = _overtaking(tried.merged(tried.merges(n_clusters)), best, effort)
            failures = 0 if tried.merit > (best.n_clusters, best.log_likelihood + _SAME) else failures + 1
            best = max(best, tried, key=lambda members: members.merit)
    elif n_clusters > 1 and len(sample.coded.lines) < len(sample.items) * n_clusters:
        best = _widened(best, n_clusters, rng)
    n_sweeps = np.clip(_EFFORT // sweep_effort(sample, n_clusters), *_LAST_SWEEPS)
    best = best.settled(effort, n_sweeps, _SETTLED)
    return _Optimum(best.merit, best.labels, best.counts())


def _widened(best: Membership, n_clusters: int, rng: np.random.Generator) -> Membership:
    """Splits all and merges back while that helps. With fewer cells than counts, sweeps alone stall."""
    effort, rise = Effort(), np.inf
    best = best.lightly(n_clusters).settled(effort, *ROUGH)
    while rise > _WIDENING_RISE and effort.spent < _WIDENING_EFFORT:
        tried = best.split(rng, wider(n_clusters)).settled(effort, *ROUGH)
        tried = tried.merged(tried.merges(n_clusters)).settled(effort, *ROUGH)
        rise = tried.log_likelihood - best.log_likelihood
        best = max(best, tried, key=lambda members: members.log_likelihood)
    return best


def _overtaking(tried: Membership, best: Membership, effort: Effort) -> Membership:
    """Sweeps while `tried`, at its present pace, would overtake `best` in the sweeps that are left."""
    n_sweeps, tolerance = _TRIED
    tried = tried.settled(effort, 2, tolerance)
    for n_left in range(n_sweeps, 0, -2):
        before, tried = tried.log_likelihood, tried.settled(effort, 2, tolerance)
        pace = (tried.log_likelihood - before) / 2
        if tried.log_likelihood + n_left * pace < max(best.log_likelihood, tried.log_likelihood) + _SAME:
            break
    return tried
