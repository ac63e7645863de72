"""Chooses the repulsion, and whether to consolidate, by how well clusters predict held-out rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from mpiclope.methods.labelling import FEWEST_ROWS, Balance
from mpiclope.methods.trials import Gain, Probe, Trials
from mpiclope.mpi import Ranks
from mpiclope.settings import REPULSIONS, Settings

Choice = TypeVar("Choice", int, float)

CLUSTER_COUNTS = (64, 56, 48, 40, 36, 32, 28, 24, 22, 20, 18, *range(16, 1, -1))
# CLOPE's own clusters stand unless regrouping gains a tenth more, or as much with a third fewer clusters.
_GAIN_SHARE, _COUNT_SHARE = 0.9, 2 / 3


class Plan(NamedTuple):
    counts: list[int]  # numbers of clusters to regroup into, the preferred first; none keeps CLOPE's
    gain: Gain
    reason: str = ""


def as_good_as_any(gains: Mapping[Choice, Gain]) -> list[Choice]:
    """The choices whose gain is within a standard error of the best, from the lowest up."""
    best = max(gains.values(), key=lambda gain: gain.bits)
    return sorted(choice for choice, gain in gains.items() if gain.bits >= best.bits - best.error)


def choose_repulsion(ranks: Ranks, trials: Trials, settings: Settings) -> tuple[Probe, str]:
    """Collective: ranks probe side by side, from the lowest up. The chosen probe, and why."""
    probes: dict[float, Probe] = {}
    for first in range(0, len(REPULSIONS), ranks.size):
        mine = REPULSIONS[first + ranks.rank :][:1]
        for done in ranks.allgather([trials.probe(replace(settings, repulsion=r)) for r in mine]):
            if not _is_past_the_best(list(probes.values())):
                probes.update((probe.repulsion, probe) for probe in done)
        if _is_past_the_best(list(probes.values())):
            break
    chosen = probes[as_good_as_any({r: probe.gain for r, probe in probes.items()})[0]]
    return chosen, (
        f"Chose r = {chosen.repulsion}: of {len(probes)} values from {min(probes)} to {max(probes)}, "
        "the lowest that predicts held-out rows about as well as any."
    )


def _is_past_the_best(probes: list[Probe]) -> bool:
    """Whether most rows are now alone, or the last three are clearly worse than an earlier one."""
    if not probes:
        return False
    sizes = np.bincount(probes[-1].labels[0])
    best = max((probe.gain for probe in probes), key=lambda gain: gain.bits)
    fallen = best.is_clear and all(probe.gain.bits < best.bits - 2 * best.error for probe in probes[-3:])
    return fallen or np.sum(sizes == 1) > 0.7 * sizes.sum()


def plan_regrouping(trials: Trials, probe: Probe, labels: np.ndarray) -> Plan:
    """Whether CLOPE's `labels` of the whole input should be regrouped by likelihood."""
    own = min(probe.gain, trials.gain_of(labels), key=lambda gain: gain.bits)
    sizes, balance = np.bincount(labels[labels >= 0]), Balance.of(labels)
    if sizes.sum() < 2 * FEWEST_ROWS or trials.distinct_rows < 2:  # no two clusters could be of use
        return Plan([], own)
    gains = trials.consolidated(probe, [count for count in CLUSTER_COUNTS if count <= trials.distinct_rows])
    counts = as_good_as_any(gains)
    gain, large = gains[counts[0]], int(np.sum(sizes >= FEWEST_ROWS))
    is_better = own.is_clear and own.bits > gain.bits + gain.error
    if not balance.is_usable:
        reason = (
            f"{balance.largest:.0%} of the rows were in the largest, "
            f"and {balance.scattered:.0%} in clusters of under {FEWEST_ROWS}"
        )
        # There may be more groups than a sample can show.
        return Plan([large], own, reason) if is_better and large > counts[0] else Plan(counts, gain, reason)
    if gain.is_clear and own.bits < _GAIN_SHARE * gain.bits:
        return Plan(counts, gain, f"they saved only {own.bits:.2f} bits on a held-out row")
    if gain.is_clear and not is_better and counts[0] < _COUNT_SHARE * len(sizes):
        return Plan(counts, gain, "fewer predict held-out rows as well")
    return Plan([], own)


def verdict(trials: Trials, gain: Gain) -> str:
    figures = f"{gain.bits:.2f} +/- {gain.error:.2f} of {trials.baseline:.1f} bits a row"
    if gain.is_clear:
        return (
            f"Such clusters predict held-out rows better than one cluster does: they save {figures}, "
            f"on {trials.held_out_rows:,} rows."
        )
    return (
        f"Such clusters do NOT predict held-out rows better than one cluster does (they save {figures}, "
        f"on {trials.held_out_rows:,} rows): the data may have no groups."
    )
