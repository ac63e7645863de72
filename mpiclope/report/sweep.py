"""A sweep as a listing and as a page."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mpiclope.data.quality import FEWEST_ROWS, Balance, Gain
from mpiclope.records.sweep import SWEEP_POINT, Sweep
from mpiclope.report.kinds import Selection
from mpiclope.report.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mpiclope.report.page import Page

_SCATTERED = f"Under {FEWEST_ROWS}"
_COLUMNS = {
    "repulsion": ("r", "g"),
    "n_clusters": ("Clusters", ""),
    "largest": ("Largest", ".0%"),
    "scattered": (_SCATTERED, ".0%"),
    "profit": ("Profit", ".6g"),
    "score": ("Score", ".2f"),
    "stability": ("Stability", ".2f"),
    "purity": ("Purity", ".3f"),
    "nmi": ("NMI", ".3f"),
    "converged": ("Converged", ""),
    "seconds": ("Seconds", ".3f"),
}


def listing(path: Path, selection: Selection) -> dict[str, Any]:
    return describe(Sweep.load(path))


def lines(listing: dict[str, Any]) -> Iterator[str]:
    yield from _table(listing).lines()
    yield listing["advice"]


def page(path: Path) -> "Page":
    from mpiclope.report.page import Page
    from mpiclope.report.timings import add_timings

    sweep = Sweep.load(path)
    listed, best = describe(sweep), sweep.best
    page = Page(
        f"Sweep of {', '.join(Path(name).name for name in sweep.inputs)}", " ".join(sweep.settings.options())
    )
    page.headline(
        {"Values of r": len(sweep.points), "Best r": f"{best.repulsion:g}", "Its clusters": best.n_clusters}
    )
    page.paragraph(listed["advice"])
    page.section(
        "By repulsion",
        "The score is the bits that the clusters save, over one cluster, in describing a row that they "
        "never saw. Stability is the adjusted Rand index between a fit and fits of the same rows shuffled "
        f"({sweep.shuffles} of them); 1 means that the order does not matter.",
    )
    page.figure(
        "sweep", _curves(sweep), "The dashed line marks the best r. The score's band is one standard error."
    )
    caption = f"Largest and {_SCATTERED} are shares of the rows. Profits at different r cannot be compared."
    page.table("points", _table(listed), caption)
    page.section("Timings")
    add_timings(page, sweep.execution)
    return page


def describe(sweep: Sweep) -> dict[str, Any]:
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
    return {"kind": "sweep", "best_repulsion": best.repulsion, "advice": advice, "points": points}


def _table(listing: dict[str, Any]) -> Table:
    points = listing["points"]
    names = [name for name in _COLUMNS if any(point[name] is not None for point in points)]
    rows = [[point[name] for name in names] for point in points]
    return Table([_COLUMNS[name][0] for name in names], rows, dict(_COLUMNS.values()))


def _curves(sweep: Sweep) -> "Figure":
    import numpy as np

    from mpiclope.report import look

    values = {
        name: np.array([getattr(point, name) for point in sweep.points])
        for name in (*_COLUMNS, "score_error")
    }
    panels = {
        "Clusters": ["n_clusters"],
        "Selection score (bits a row)": ["score"],
        "Share of rows, by size of cluster": ["largest", "scattered"],
        "Stability under shuffling": ["stability"],
        "Agreement with the classes": ["purity", "nmi"],
    }
    panels = {title: names for title, names in panels.items() if not np.isnan(values[names[0]]).all()}
    rows = math.ceil(len(panels) / 2)
    figure, grid = look.subplots(rows, 2, height=2.5 * rows)
    repulsions, score, error = values["repulsion"], values["score"], values["score_error"]
    for axes, (title, names) in zip(grid.flat, panels.items(), strict=False):
        for name in names:
            axes.plot(repulsions, values[name], "o-", label=_COLUMNS[name][0])
        axes.axvline(sweep.best.repulsion, color=look.MUTED, linestyle="--", linewidth=1)
        axes.set(title=title, xlabel="r")
        if len(names) > 1:
            axes.legend()
        if names[0] not in ("n_clusters", "score"):
            axes.set_ylim(-0.05, 1.05)
    grid[0, 0].set_yscale("log")
    look.plain_numbers(grid[0, 0].yaxis)
    grid[0, 0].set_ylim(0.8, max(12, 1.5 * values["n_clusters"].max()))
    grid[0, 1].fill_between(repulsions, score - error, score + error, alpha=0.2)
    for axes in grid.flat[len(panels) :]:
        axes.remove()
    return figure
