"""Chooses the repulsion, and whether to regroup, by how well clusters predict held-out rows."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mpiclope.core.mpi import Ranks
from mpiclope.data.packed import Rows
from mpiclope.data.quality import FEWEST_ROWS, Balance, Gain, as_good_as_any
from mpiclope.data.rows import JobRows
from mpiclope.methods.trials import Probe, Trials
from mpiclope.options.fit import REPULSIONS, Settings

# The numbers in this module are judgements, with which the data sets of docs/methods.md were measured.
CLUSTER_COUNTS = (64, 56, 48, 40, 36, 32, 28, 24, 22, 20, 18, *range(16, 1, -1))
# CLOPE's own clusters give way to any with a tenth more gain, or the same gain and a third fewer clusters.
_GAIN_SHARE, _COUNT_SHARE = 0.9, 2 / 3
_MOST_CLUSTERS = 500  # to regroup into unasked, since each row is scored against every one


class Advice(NamedTuple):
    """Whether to regroup CLOPE's clusters, and the evidence."""

    counts: list[int]  # numbers of clusters to regroup into, the preferred first; none keeps CLOPE's
    gain: Gain
    reason: str = ""
    subject: str = "Such clusters"  # names, for the verdict, what the gain was measured on


@dataclass(frozen=True)
class Choice:
    """What the sample says, before the fit."""

    trials: Trials
    probe: Probe
    gains: dict[int, Gain]  # by the number of clusters that the probe's were regrouped into
    settings: Settings
    reason: str
    seeds_only: bool  # the fit will be regrouped, whatever it gives

    def advise(self, rows: JobRows[Rows], labels: np.ndarray) -> Advice:
        """Collective. The root decides for all, since logarithms may round otherwise on another node."""
        sizes, sampled = rows.sizes(labels), rows.pick(labels, self.trials.places)
        return rows.ranks.from_root(lambda: self._advice(sampled, sizes))

    def _advice(self, sampled: np.ndarray, sizes: np.ndarray) -> Advice:
        if count := self.settings.n_clusters:
            return Advice([count], self.gains[count])
        own = min(self.probe.gain, self.trials.gain_of(sampled, sizes), key=lambda gain: gain.bits)
        if sizes.sum() < 2 * FEWEST_ROWS or not self.gains:  # no two clusters could be of use
            return Advice([], own)
        reason = _fault(sizes, own, self.gains)
        if not reason and not self.seeds_only:
            return Advice([], own)
        reason, counts = reason or "on a sample they did not hold up", as_good_as_any(self.gains)
        large = min(int(np.sum(sizes >= FEWEST_ROWS)), _MOST_CLUSTERS)
        if _is_better(own, self.gains) and large > counts[0]:  # more groups than a sample can show
            return Advice([large], own, reason, "Before regrouping, such clusters")
        return Advice(counts, self.gains[counts[0]], reason)

    def verdict(self, advice: Advice) -> str:
        gain = advice.gain
        figures = (
            f"they save {gain.bits:.2f} +/- {gain.error:.2f} of {self.trials.baseline:.1f} bits a row, "
            f"on {self.trials.held_out_rows:,} rows"
        )
        if gain.is_clear:
            return f"{advice.subject} predict held-out rows better than one cluster does: {figures}."
        return f"{advice.subject} do NOT predict held-out rows better than one cluster does: {figures}."


def choose(ranks: Ranks, trials: Trials, asked: Settings) -> Choice:
    """Collective."""
    probes = _probes(ranks, trials, asked)
    probe = probes[as_good_as_any({r: probe.gain for r, probe in probes.items()})[0]]
    reason = (
        f"Chose r = {probe.repulsion}: of {len(probes)} values from {min(probes)} to {max(probes)}, "
        "the lowest that predicts held-out rows about as well as any."
    )
    distinct = trials.distinct_rows
    counts = [asked.n_clusters] if asked.n_clusters else [k for k in CLUSTER_COUNTS if k <= distinct]
    gains = ranks.from_root(lambda: trials.regrouped(probe, counts) if counts else {})

    # Refining a large input takes many passes, which are wasted on clusters that only seed others.
    is_large = trials.is_sample and not asked.polish and asked.max_passes == Settings.max_passes
    seeds_only = is_large and asked.n_clusters is not None
    if is_large and gains and _fault(np.bincount(probe.labels[0]), probe.gain, gains):
        # Clusters that settle and predict best are only too small for the sample, and will grow.
        seeds_only |= not (probe.is_settled and _is_better(probe.gain, gains))
    settings = replace(asked, repulsion=probe.repulsion, max_passes=1 if seeds_only else asked.max_passes)
    return Choice(trials, probe, gains, settings, reason, seeds_only)


def _fault(sizes: np.ndarray, own: Gain, gains: dict[int, Gain]) -> str:
    """Why CLOPE's clusters, which have their `own` gain, should be regrouped. Empty if they should not."""
    count, balance = as_good_as_any(gains)[0], Balance.of(sizes)
    if not balance.is_usable:
        return (
            f"{balance.largest:.0%} of the rows were in the largest, "
            f"and {balance.scattered:.0%} in clusters of under {FEWEST_ROWS}"
        )
    if gains[count].is_clear and own.bits < _GAIN_SHARE * gains[count].bits:
        return f"they saved only {own.bits:.2f} bits on a held-out row"
    if gains[count].is_clear and not _is_better(own, gains) and count < _COUNT_SHARE * len(sizes):
        return "fewer predict held-out rows as well"
    if gains[count].is_clear and gains[count].bits > own.bits and count < len(sizes):
        return "fewer predict held-out rows better"
    return ""


def _is_better(own: Gain, gains: dict[int, Gain]) -> bool:
    regrouped = gains[as_good_as_any(gains)[0]]
    return own.is_clear and own.bits > regrouped.bits + regrouped.error


def _probes(ranks: Ranks, trials: Trials, settings: Settings) -> dict[float, Probe]:
    """Collective. Each rank tries the next r. Those past where a lone rank would stop are dropped."""
    probes: list[Probe] = []
    while not _is_past_the_best(probes):
        mine = REPULSIONS[len(probes) + ranks.rank :][:1]
        for done in ranks.allgather([trials.probe(replace(settings, repulsion=r)) for r in mine]):
            probes += [] if _is_past_the_best(probes) else done
    return {probe.repulsion: probe for probe in probes}


def _is_past_the_best(probes: list[Probe]) -> bool:
    """Whether no r is left, most rows are now alone, or the last three are clearly worse than another."""
    if not probes:
        return False
    sizes = np.bincount(probes[-1].labels[0])
    best = max((probe.gain for probe in probes), key=lambda gain: gain.bits)
    fallen = best.is_clear and all(probe.gain.bits < best.bits - 2 * best.error for probe in probes[-3:])
    return len(probes) == len(REPULSIONS) or fallen or np.sum(sizes == 1) > 0.7 * sizes.sum()
