"""A CLOPE run's clusters as plain data, and that data as terminal lines."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mpiclope.core.text import counted, printable, shorten
from mpiclope.records.run import Run
from mpiclope.report.listing import Selection, closing_lines, with_classes
from mpiclope.report.run.profiles import Profiles
from mpiclope.report.table import ReportTable, percent, times

LONGEST_NAME = 100
_NUMBER_FORMATS = {"Cluster": "d", "Of all": ".1%", "Height": ",.1f"}
load = Run.load


def describe(run: Run, selection: Selection, profiles: Profiles | None = None) -> dict[str, Any]:
    """docs/reports.md lists the keys."""
    profiles = profiles or Profiles(run.histograms, len(run.codebook))
    chosen = np.array(selection.among(profiles.by_size), int)
    summary: dict[str, Any] = {
        "transactions": len(run.labels),
        "clustered": profiles.rows,
        "n_items": len(run.codebook),
        "n_clusters": run.n_clusters,
        "repulsion": run.settings.repulsion,
        "profit": run.clustering.profit,
        "converged": run.clustering.converged,
        "regrouped": run.mixture is not None,
        "notes": run.method_notes,
        "truth": None,
        "clusters": _clusters(profiles, run.codebook.item_names, chosen, selection.items),
    }
    return with_classes(summary, run.labels, run.input.truth)


def _clusters(profiles: Profiles, names: list[str], chosen: np.ndarray, most: int) -> list[dict[str, Any]]:
    traits = profiles.traits(chosen, most)
    items = [
        {"item": names[item], "count": count, "share": share, "lift": lift}
        for item, count, share, lift in _rows(traits.items, traits.counts, traits.shares, traits.lifts)
    ]
    measures = profiles.sizes[chosen], profiles.widths[chosen], profiles.areas[chosen]
    return [
        {"cluster": label, "size": n, "width": w, "area": s, "height": s / w, "items": items[first:end]}
        for label, n, w, s, first, end in _rows(chosen, *measures, traits.starts[:-1], traits.starts[1:])
    ]


def _rows(*columns: np.ndarray) -> Iterator[tuple[Any, ...]]:
    return zip(*(column.tolist() for column in columns), strict=True)


def measures_table(summary: dict[str, Any]) -> ReportTable:
    rows = (
        (c["cluster"], c["size"], c["size"] / summary["clustered"], c["width"], c["area"], c["height"])
        for c in summary["clusters"]
    )
    return ReportTable(["Cluster", "N", "Of all", "W", "S", "Height"], rows, _NUMBER_FORMATS)


def cap_warning(summary: dict[str, Any]) -> Iterator[str]:
    """There is none for a regrouped run, whose passes were only a start and need not have settled."""
    if not (summary["converged"] or summary["regrouped"]):
        yield "The run reached --max-passes while transactions were still moving."


def lines(summary: dict[str, Any]) -> Iterator[str]:
    yield (
        f"{counted(summary['n_clusters'], 'cluster')} of {counted(summary['clustered'], 'transaction')} "
        f"and {counted(summary['n_items'], 'item')}; "
        f"r = {summary['repulsion']:g}, profit {summary['profit']:.9g}"
    )
    yield from map(printable, summary["notes"])
    if empty := summary["transactions"] - summary["clustered"]:
        yield f"In no cluster: {counted(empty, 'empty transaction')}."
    yield from cap_warning(summary)
    if summary["clusters"]:
        yield ""
        yield from _cluster_lines(summary)
    yield from closing_lines(summary, summary["clustered"], "transaction")


def _cluster_lines(summary: dict[str, Any]) -> Iterator[str]:
    """Names come last, so that a long one moves no column."""
    header, *rows = measures_table(summary).lines()
    yield header + ("  Share    Lift  Item" if any(c["items"] for c in summary["clusters"]) else "")
    indent = " " * len(header)
    for start, cluster in zip(rows, summary["clusters"], strict=True):
        for item in cluster["items"]:
            name = printable(shorten(item["item"], LONGEST_NAME))
            yield f"{start}  {percent(item['share']):>5} {times(item['lift']):>7}  {name}"
            start = indent
        if not cluster["items"]:
            yield start
