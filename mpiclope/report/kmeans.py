"""A k-means run as plain data, as terminal lines and as a page."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.core.text import counted, listed, printable, shorten
from mpiclope.data.agreement import agreement
from mpiclope.records.kmeans import KMeansClustering, KMeansRun, sample_rows
from mpiclope.report.classes import MOST_COLUMNS, Classes
from mpiclope.report.kinds import Selection
from mpiclope.report.listing import classes_table
from mpiclope.report.table import Table

if TYPE_CHECKING:
    from mpiclope.report.page import Page

LARGEST = 24
MOST_AXES = 30
_FORMATS = {"Cluster": "d", "Points": ".1%", "Radius": ".4g", "Centre": ".6g", "Deviations": "+.2f"}


def listing(path: Path, selection: Selection) -> dict[str, Any]:
    run = KMeansRun.load(path)
    if selection.truth and run.input.truth is None:
        raise InputError(f"{path} holds no classes: give --truth COL to `mpiclope kmeans`")
    return describe(run, selection)


def describe(run: KMeansRun, selection: Selection) -> dict[str, Any]:
    """docs/kmeans.md lists the keys."""
    found, axes, truth = run.clustering, run.input.axes, run.input.truth
    deviations, total = _deviations(found), float(found.variance.sum() * len(found.labels))
    summary: dict[str, Any] = {
        "points": len(found.labels),
        "columns": axes,
        "n_clusters": len(found.sizes),
        "inertia": found.inertia,
        "explained": max(0.0, 1 - found.inertia / total) if total > 0 else 0.0,
        "converged": found.converged,
        "warnings": run.warnings(),
        "truth": None,
        "clusters": [
            {
                "cluster": label,
                "size": int(found.sizes[label]),
                "radius": float(np.sqrt(found.squares[label].sum() / max(found.sizes[label], 1))),
                "centre": found.centres[label].tolist(),
                "traits": [
                    {
                        "column": axes[at],
                        "centre": found.centres[label, at],
                        "deviations": deviations[label, at],
                    }
                    for at in np.argsort(-np.abs(deviations[label]), kind="stable")[: selection.items]
                ],
            }
            for label in selection.among(np.argsort(-found.sizes, kind="stable"))
        ],
    }
    if truth is not None and (scores := agreement(found.labels, truth.codes)):
        classes = Classes(found.labels, truth, len(found.sizes))
        summary["truth"] = asdict(scores) | {
            "column": truth.name,
            "purity": scores.purity,
            "classes": classes.totals,
        }
        for cluster in summary["clusters"]:
            cluster["classes"] = classes.of(cluster["cluster"])
    return summary


def lines(summary: dict[str, Any]) -> Iterator[str]:
    yield (
        f"{counted(summary['n_clusters'], 'cluster')} of {counted(summary['points'], 'point')} in "
        f"{counted(len(summary['columns']), 'dimension')}; inertia {summary['inertia']:.9g}, "
        f"{summary['explained']:.1%} of the variance explained"
    )
    yield from (f"  {warning}" for warning in summary["warnings"])
    yield ""
    rows: list[list[Any]] = []
    for cluster in summary["clusters"]:
        measures = _measures(cluster, summary)
        for trait in cluster["traits"] or [dict.fromkeys(("column", "centre", "deviations"), "")]:
            rows.append([*measures, trait["centre"], trait["deviations"], shorten(trait["column"], 100)])
            measures = [None] * len(measures)
    yield from Table(
        ["Cluster", "N", "Points", "Radius", "Centre", "Deviations", "Column"], rows, _FORMATS
    ).lines()
    if rest := summary["n_clusters"] - len(summary["clusters"]):
        yield f"\nNot listed: {counted(rest, 'cluster')}. See --top, --all and --cluster."
    if summary["truth"]:
        yield f"\n{printable(_agreement_text(summary['truth']))}\n"
        yield from classes_table(summary).lines()


def page(path: Path) -> "Page":
    from mpiclope.report.page import Page
    from mpiclope.report.timings import add_timings

    run = KMeansRun.load(path)
    found, summary = run.clustering, describe(run, Selection(items=0))
    inputs = [source.name for source in run.input.sources if source.name != "-"]
    title = listed([Path(name).name for name in inputs], 2) or path.name
    page = Page(f"Clusters of {title}", f"k-means with k = {summary['n_clusters']:,}, from {path.name}")
    page.inputs = inputs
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
    if summary["truth"]:
        page.section("Classes", _agreement_text(summary["truth"]))
        page.table("cluster-classes", classes_table(summary), most=LARGEST)
    _add_iterations(page, found)
    page.section("Timings", f"Clustering alone took {run.fit_seconds:.3g} s.")
    add_timings(page, run.execution)
    page.section("Input and settings", "; ".join(run.input.notes))
    settings = {
        name.replace("_", " ").capitalize(): str(value) for name, value in asdict(run.settings).items()
    }
    del settings["N clusters"]
    versions = ", ".join(f"{name} {version}" for name, version in run.execution.versions.items())
    about = {"Finished": run.execution.finished, "Versions": versions}
    page.facts({"Input": listed(inputs, 12) or None, **settings, **about})
    return page


def _add_clusters(page: "Page", run: KMeansRun, summary: dict[str, Any]) -> None:
    from mpiclope.report import kmeans_figures as figures
    from mpiclope.report.charts import sizes

    found, axes, clusters = run.clustering, summary["columns"], summary["clusters"]
    largest = np.array([cluster["cluster"] for cluster in clusters[:LARGEST]])
    which = "Every cluster" if len(clusters) <= LARGEST else f"The {LARGEST} largest clusters"
    page.section("Map")
    labels = found.labels[sample_rows(len(found.labels), len(axes))]
    caption = (
        f"{counted(len(labels), 'point')}, evenly spaced through the input, and the centres. Colours repeat."
    )
    page.figure("map", figures.scatter(run.sample, labels, found.centres, largest, axes), caption)

    page.section("Sizes")
    names = list(summary["truth"]["classes"])[:MOST_COLUMNS] if summary["truth"] else []
    classes = {name: [cluster["classes"].get(name, 0) for cluster in clusters[:LARGEST]] for name in names}
    split = f", split by {summary['truth']['column']}" if names else ""
    page.figure("sizes", sizes(found.sizes, largest, classes, unit="points"), f"{which}{split}.")

    page.section("Centres", "The radius is the root mean square of the points' distances to their centre.")
    deviations = _deviations(found)[largest]
    telling = np.sort(np.argsort(-np.abs(deviations).max(axis=0), kind="stable")[:MOST_AXES])
    figure = figures.heat_map(deviations[:, telling].T, [axes[at] for at in telling], largest)
    page.figure("centres", figure, f"{which}: standard deviations from the mean of all points.")
    header = ["Cluster", "N", "Points", "Radius", *axes]
    formats: dict[Any, str] = {0: "d", 2: ".1%", 3: ".4g"} | dict.fromkeys(range(4, len(header)), ".6g")
    rows = ([*_measures(cluster, summary), *cluster["centre"]] for cluster in clusters)
    page.table("centres", Table(header, rows, formats), most=LARGEST)


def _add_iterations(page: "Page", found: KMeansClustering) -> None:
    from mpiclope.report import kmeans_figures as figures

    ending = "It converged." if found.converged else "It stopped at the cap."
    page.section("Convergence", f"Iterations: {found.n_iterations:,}, by {found.algorithm}. {ending}")
    series = {
        "Inertia": found.inertias,
        "Points placed or moved": found.moves,
        "Distances a point": found.distances / len(found.labels),
    }
    page.figure("convergence", figures.convergence(series))
    columns = {"Labelling": range(1, len(found.moves) + 1), **series}
    page.table("iterations", Table.of_columns(columns, {"Inertia": ".9g"}), most=10)


def _deviations(found: KMeansClustering) -> np.ndarray:
    """[k, d]: each centre's standard score."""
    return (found.centres - found.mean) / np.where(found.variance > 0, np.sqrt(found.variance), np.inf)


def _measures(cluster: dict[str, Any], summary: dict[str, Any]) -> list[Any]:
    return [cluster["cluster"], cluster["size"], cluster["size"] / summary["points"], cluster["radius"]]


def _agreement_text(truth: dict[str, Any]) -> str:
    scores = f"purity {truth['purity']:.1%}, ARI {truth['ari']:.3f}, NMI {truth['nmi']:.3f}"
    return f"Classes in {truth['column']}: {scores}"
