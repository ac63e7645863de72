"""A k-means run as plain data, and that data as terminal lines."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mpiclope.core.text import counted, shorten
from mpiclope.records.kmeans import KMeansClustering, KMeansRun
from mpiclope.report.listing import Selection, closing_lines, with_classes
from mpiclope.report.table import ReportTable

_NUMBER_FORMATS = {"Cluster": "d", "Points": ".1%", "Radius": ".4g", "Centre": ".6g", "Deviations": "+.2f"}
load = KMeansRun.load


def describe(run: KMeansRun, selection: Selection) -> dict[str, Any]:
    """docs/kmeans.md lists the keys."""
    found, axes = run.clustering, run.input.axes
    chosen = selection.among(np.argsort(-found.sizes, kind="stable"))
    deviations, total = standard_scores(found), float(found.variance.sum() * len(found.labels))
    summary: dict[str, Any] = {
        "points": len(found.labels),
        "columns": axes,
        "n_clusters": len(found.sizes),
        "inertia": found.inertia,
        "explained": max(0.0, 1 - found.inertia / total) if total > 0 else 0.0,
        "converged": found.converged,
        "warnings": run.warnings(),
        "truth": None,
        "clusters": [_cluster(found, label, deviations[label], axes, selection.items) for label in chosen],
    }
    return with_classes(summary, found.labels, run.input.truth)


def _cluster(found: KMeansClustering, label: int, deviations: np.ndarray, axes: list[str], most: int) -> dict:
    size, centre = int(found.sizes[label]), found.centres[label].tolist()
    radius = float(np.sqrt(found.squares[label].sum() / max(size, 1)))
    telling = np.argsort(-np.abs(deviations), kind="stable")[:most]
    traits = [{"column": axes[at], "centre": centre[at], "deviations": deviations[at]} for at in telling]
    return {"cluster": label, "size": size, "radius": radius, "centre": centre, "traits": traits}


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
        start = measures(cluster, summary)
        for trait in cluster["traits"] or [dict.fromkeys(("column", "centre", "deviations"), "")]:
            rows.append([*start, trait["centre"], trait["deviations"], shorten(trait["column"], 100)])
            start = [None] * len(start)
    yield from ReportTable(
        ["Cluster", "N", "Points", "Radius", "Centre", "Deviations", "Column"], rows, _NUMBER_FORMATS
    ).lines()
    yield from closing_lines(summary, summary["points"], "point")


def standard_scores(found: KMeansClustering) -> np.ndarray:
    """[k, d]: how many standard deviations each centre lies from the mean of all points."""
    return (found.centres - found.mean) / np.where(found.variance > 0, np.sqrt(found.variance), np.inf)


def measures(cluster: dict[str, Any], summary: dict[str, Any]) -> list[Any]:
    return [cluster["cluster"], cluster["size"], cluster["size"] / summary["points"], cluster["radius"]]
