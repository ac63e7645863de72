"""Chooses the repulsion, and whether to consolidate, by how well clusters predict held-out rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np

from mpiclope.methods.labelling import FEWEST_ROWS, Balance
from mpiclope.methods.trials import Gain, Probe, Trials
from mpiclope.mpi import Ranks
from mpiclope.settings import REPULSIONS, Settings

Choice = TypeVar("Choice", int, float)

CLUSTER_COUNTS = (64, 56, 48, 40, 36, 32, 28, 24, 22, 20, 18, *range(16, 1, -1))
_GOOD_ENOUGH = 0.9  # CLOPE's own clusters stand if they have this share of the gain of consolidated ones


def simplest(gains: Mapping[Choice, Gain]) -> Choice:
    """The lowest choice whose gain is within a standard error of the best."""
    best = max(gains.values(), key=lambda gain: gain.bits)
    return min(choice for choice, gain in gains.items() if gain.bits >= best.bits - best.error)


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
    chosen = probes[simplest({r: probe.gain for r, probe in probes.items()})]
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


def choose_count(trials: Trials, probe: Probe, labels: np.ndarray) -> tuple[int | None, Gain, str]:
    """How many clusters to make of CLOPE's `labels` (None to keep them), the gain to expect, and why."""
    own = min(probe.gain, trials.gain_of(labels), key=lambda gain: gain.bits)
    sizes, balance = np.bincount(labels[labels >= 0]), Balance.of(labels)
    gains = trials.consolidated(probe, CLUSTER_COUNTS)
    count = simplest(gains)
    large = int(np.sum(sizes >= FEWEST_ROWS))
    if (
        not gains[count].is_clear
        and not own.is_clear
        and (balance.is_usable or len(probe.labels[0]) < 2 * FEWEST_ROWS)
    ):
        return None, own, ""
    if own.bits >= _GOOD_ENOUGH * gains[count].bits and balance.is_usable:
        return None, own, ""
    if balance.is_usable:
        fault = f"they saved only {own.bits:.2f} bits on a held-out row"
    else:
        fault = f"{balance.largest:.0%} of rows were in the largest, {balance.scattered:.0%} in ones under {FEWEST_ROWS} rows"
    gain = gains[count]
    if own.is_clear and own.bits > gain.bits and large > count:  # more groups than a sample can show
        count, gain = large, own
    return count, gain, f"Regrouped CLOPE's {len(sizes):,} clusters into {count:,} by likelihood: {fault}."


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
