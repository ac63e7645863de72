"""The page for a sweep."""

import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from mpiclope.records.sweep import SWEEP_POINT, Sweep
from mpiclope.report import look
from mpiclope.report.page import Page
from mpiclope.report.sweep.listing import COLUMNS, SCATTERED, base_rate_lines, describe, points_table
from mpiclope.report.timings import add_timings


@look.applied()
def page(path: Path) -> Page:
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
    caption = f"Largest and {SCATTERED} are shares of the rows. Profits at different r cannot be compared."
    page.table("points", points_table(listed), " ".join([caption, *base_rate_lines(listed)]))
    add_timings(page, sweep.execution)
    return page


def _curves(sweep: Sweep) -> Figure:
    values = {key: np.array(column) for key, column in SWEEP_POINT.columns_of(sweep.points).items()}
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
            axes.plot(repulsions, values[name], "o-", label=COLUMNS[name][0])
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
