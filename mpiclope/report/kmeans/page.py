"""The page for one k-means run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure

from mpiclope.core.text import counted, for_figure
from mpiclope.records.kmeans import KMeansClustering, KMeansRun, sample_rows
from mpiclope.report import figures, look, sections
from mpiclope.report.kmeans.listing import describe, measures, standard_scores
from mpiclope.report.listing import Selection
from mpiclope.report.page import Page
from mpiclope.report.table import ReportTable
from mpiclope.report.timings import add_timings

LARGEST = 24
MOST_AXES = 30
_MOST_CENTRES = 1000


@look.applied()
def page(path: Path) -> Page:
    run = KMeansRun.load(path)
    found, summary = run.clustering, describe(run, Selection(items=0))
    page = sections.new_page(path, run.input, f"k-means with k = {summary['n_clusters']:,}")
    page.headline(
        {
            "Points": summary["points"],
            "Dimensions": len(summary["columns"]),
            "Clusters": summary["n_clusters"],
            "Inertia": f"{found.inertia:.5g}",
            "Variance explained": f"{summary['explained']:.1%}",
            "Clustering time": f"{run.fit_seconds:.3g} s",
        }
    )
    for warning in summary["warnings"]:
        page.warning(f"{warning[0].upper()}{warning[1:]}.")
    _add_clusters(page, run, summary)
    sections.add_classes(page, summary, "points", LARGEST)
    _add_iterations(page, found)
    add_timings(page, run.execution, run.fit_seconds)
    asked = run.settings
    facts = {
        "Max iterations": asked.max_iterations,
        "Tolerance": str(asked.tolerance),
        "Seed": str(asked.seed),
    }
    facts |= {"Algorithm": asked.algorithm, "Pruning": asked.pruning, "Leaf size": asked.leaf_size}
    sections.add_input(page, run.input, run.execution, facts)
    return page


def _add_clusters(page: Page, run: KMeansRun, summary: dict[str, Any]) -> None:
    found, axes, clusters = run.clustering, summary["columns"], summary["clusters"]
    largest = np.array([cluster["cluster"] for cluster in clusters[:LARGEST]])
    which = sections.which(largest, len(clusters))
    page.section("Map")
    labels = found.labels[sample_rows(len(found.labels), len(axes))]
    caption = (
        f"{counted(len(labels), 'point')}, evenly spaced through the input, and the centres. Colours repeat."
    )
    page.figure("map", _scatter(run.sample, labels, found.centres, largest, axes), caption)

    page.section("Sizes")
    sections.add_sizes(page, summary, found.sizes, largest, "points")

    page.section("Centres", "The radius is the root mean square of the points' distances to their centre.")
    deviations = standard_scores(found)[largest]
    telling = np.sort(np.argsort(-np.abs(deviations).max(axis=0), kind="stable")[:MOST_AXES])
    names, columns = [axes[at] for at in telling], list(map(str, largest))
    figure = figures.heat_map(deviations[:, telling].T, names, columns, cmap="RdBu_r", norm=CenteredNorm())
    page.figure("centres", figure, f"{which}: standard deviations from the mean of all points.")
    header = ["Cluster", "N", "Points", "Radius", *axes]
    formats: dict[Any, str] = {0: "d", 2: ".1%", 3: ".4g"} | dict.fromkeys(range(4, len(header)), ".6g")
    rows = ([*measures(cluster, summary), *cluster["centre"]] for cluster in clusters)
    page.table("centres", ReportTable(header, rows, formats), most=LARGEST)


def _add_iterations(page: Page, found: KMeansClustering) -> None:
    ending = "It converged." if found.converged else "It stopped at the cap."
    page.section("Convergence", f"Iterations: {found.n_iterations:,}, by {found.algorithm}. {ending}")
    series = {
        "Inertia": found.inertias,
        "Points placed or moved": found.moves,
        "Distances a point": found.distances / len(found.labels),
    }
    figure = figures.convergence(series, "labelling")
    for axes in figure.axes:
        axes.set_ylim(bottom=0)
    page.figure("convergence", figure)
    columns = {"Labelling": range(1, len(found.moves) + 1), **series}
    page.table("iterations", ReportTable.of_columns(columns, {"Inertia": ".9g"}), most=10)


def _scatter(
    points: np.ndarray, labels: np.ndarray, centres: np.ndarray, named: np.ndarray, names: Sequence[str]
) -> Figure:
    """Draws two columns as they are, one against the label, and more by two principal components."""
    titles = [for_figure(name, 60) for name in names]
    if len(names) == 1:
        points, centres = np.column_stack((points, labels)), np.column_stack((centres, range(len(centres))))
        titles.append("cluster")
    elif len(names) > 2:
        mean = points.mean(axis=0)
        directions = np.linalg.svd(np.vstack((points, mean)) - mean, full_matrices=False).Vh[:2].T
        points, centres = (points - mean) @ directions, (centres - mean) @ directions
        titles = ["first principal component", "second principal component"]
    figure, axes = look.subplots(height=5.5)
    for shade, colour in enumerate(look.COLOURS):
        mine = points[labels % len(look.COLOURS) == shade]
        axes.plot(*mine.T, ".", color=colour, alpha=0.6, markeredgewidth=0, markersize=6)
    axes.plot(*centres[:_MOST_CENTRES].T, "+", color=look.INK, markersize=7)
    for label in named:
        axes.annotate(str(label), centres[label], (4, 3), textcoords="offset points", weight="bold")
    axes.set(xlabel=titles[0], ylabel=titles[1])
    return figure
