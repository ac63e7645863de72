"""A sweep as plain data, and that data as terminal lines."""

import math
from collections.abc import Iterator
from typing import Any

from mpiclope.data.quality import FEWEST_ROWS, Balance, Gain
from mpiclope.records.sweep import SWEEP_POINT, Sweep
from mpiclope.report.table import ReportTable

SCATTERED = f"Under {FEWEST_ROWS}"
COLUMNS = {
    "repulsion": ("r", "g"),
    "n_clusters": ("Clusters", ""),
    "largest": ("Largest", ".0%"),
    "scattered": (SCATTERED, ".0%"),
    "profit": ("Profit", ".6g"),
    "score": ("Score", ".2f"),
    "stability": ("Stability", ".2f"),
    "purity": ("Purity", ".3f"),
    "nmi": ("NMI", ".3f"),
    "converged": ("Converged", ""),
    "seconds": ("Seconds", ".3f"),
}
load = Sweep.load


def lines(listing: dict[str, Any]) -> Iterator[str]:
    yield from points_table(listing).lines()
    yield from base_rate_lines(listing)
    yield listing["advice"]


def describe(sweep: Sweep, _selection: object = None) -> dict[str, Any]:
    points = [
        {name: None if math.isnan(value) else value for name, value in SWEEP_POINT.of(point).items()}
        for point in sweep.points
    ]
    best = sweep.best
    if not Gain(best.score, best.score_error).is_clear:
        advice = "At no r do the clusters predict held-out rows better than one cluster."
    else:
        advice = f"r = {best.repulsion:g} is the lowest that scores about as well as any."
    if not Balance(best.largest, best.scattered).is_usable:
        advice += " The cluster sizes are hard to use: fit with no -r, or with -k, regroups them."
    base_rate = None if math.isnan(sweep.base_rate) else sweep.base_rate
    listing = {"kind": "sweep", "best_repulsion": best.repulsion, "advice": advice, "base_rate": base_rate}
    return listing | {"points": points}


def base_rate_lines(listing: dict[str, Any]) -> list[str]:
    rate = listing["base_rate"]
    return [] if rate is None else [f"The base rate, which is the purity of a single cluster, is {rate:.3f}."]


def points_table(listing: dict[str, Any]) -> ReportTable:
    points = listing["points"]
    names = [name for name in COLUMNS if any(point[name] is not None for point in points)]
    rows = [[point[name] for name in names] for point in points]
    return ReportTable([COLUMNS[name][0] for name in names], rows, dict(COLUMNS.values()))
