"""What the listings of CLOPE and k-means runs have in common. A `summary` is the JSON of `show`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.core.text import amount, counted, printable, shorten
from mpiclope.data.agreement import agreement_of, class_table
from mpiclope.data.columns import Column
from mpiclope.report.table import ReportTable, percent

MOST_CLASSES = 7  # with a column for more classes than this, a table is mostly blank and too wide to read
_MOST_NAMED = 3


@dataclass(frozen=True)
class Selection:
    """What `show` was asked for."""

    top: int | None = None  # this many of the largest clusters; None for all
    clusters: tuple[int, ...] = ()  # or else exactly these
    items: int = 5  # for each cluster
    sort: str | None = None  # a profile to rank the clusters by, in place of their size

    def among(self, by_size: Sequence[int] | np.ndarray) -> list[int]:
        """The labels to list, given all of them with the largest cluster first."""
        for label in self.clusters:
            if label >= len(by_size):
                raise InputError(f"there is no cluster {label}: the labels run from 0 to {len(by_size) - 1}")
        return list(dict.fromkeys(self.clusters)) or np.asarray(by_size)[: self.top].tolist()


def with_classes(
    summary: dict[str, Any], labels: np.ndarray, truth: Column | None, weights: np.ndarray | None = None
) -> dict[str, Any]:
    """Fills in `truth`, and each cluster's `classes`: their rows or weights, the most common first."""
    if truth is None or not (found := agreement_of(table := class_table(labels, truth.codes, weights))):
        return summary
    names, (clusters, classes, counts) = truth.texts(), table
    order = np.lexsort((-counts, clusters))
    starts = np.searchsorted(clusters, np.arange(summary["n_clusters"] + 1))
    for cluster in summary["clusters"]:
        cells = order[starts[cluster["cluster"]] : starts[cluster["cluster"] + 1]]
        cluster["classes"] = {names[classes[cell]]: counts[cell].item() for cell in cells}
    totals = np.bincount(classes, counts).astype(counts.dtype)
    overall = {names[at]: totals[at].item() for at in np.argsort(-totals, kind="stable") if totals[at]}
    scores = {"rows": found.rows, "majority": found.majority, "ari": found.ari, "nmi": found.nmi}
    purities = {"purity": found.purity, "base_rate": found.base_rate}
    return summary | {"truth": {"column": truth.name, **scores, **purities, "classes": overall}}


def class_unit(summary: dict[str, Any]) -> str:
    return "Weight" if summary.get("weighted") else "Rows"


def classes_table(summary: dict[str, Any]) -> ReportTable:
    """A column for each class or, where there are many, each cluster's main ones."""
    names = list(summary["truth"]["classes"])
    few = len(names) <= MOST_CLASSES
    rows: list[list[Any]] = []
    for cluster in summary["clusters"]:
        counts, total = cluster["classes"], sum(cluster["classes"].values())
        cells = [counts.get(name, 0) for name in names] if few else [_main_classes(counts)]
        rows.append([cluster["cluster"], total, max(counts.values()) / total if total else None, *cells])
    header = [
        "Cluster",
        class_unit(summary),
        "Purity",
        *([shorten(name, 24) for name in names] if few else ["Classes"]),
    ]
    return ReportTable(header, rows, {0: "d", 2: ".1%"})


def closing_lines(summary: dict[str, Any], clustered: float, unit: str) -> Iterator[str]:
    """The clusters that were not listed, and the agreement with the classes. `unit` is what a row is."""
    if rest := summary["n_clusters"] - len(summary["clusters"]):
        rows = clustered - sum(cluster["size"] for cluster in summary["clusters"])
        size = f"a weight of {amount(rows)}" if summary.get("weighted") else counted(round(rows), unit)
        yield (
            f"\nNot listed: {counted(rest, 'cluster')} with {size} "
            f"({percent(rows / clustered)}). See --top, --all and --cluster."
        )
    if truth := summary["truth"]:
        yield (
            f"\nClasses in {printable(truth['column'])}: purity {truth['purity']:.1%} "
            f"({amount(truth['majority'])} of {amount(truth['rows'])}; base rate {truth['base_rate']:.1%}), "
            f"ARI {truth['ari']:.3f}, NMI {truth['nmi']:.3f}"
        )
        if summary["clusters"]:
            yield from ("", *classes_table(summary).lines())


def _main_classes(counts: dict[str, float]) -> str:
    named = [f"{shorten(name, 32)} ({amount(count)})" for name, count in list(counts.items())[:_MOST_NAMED]]
    return ", ".join(named) + (f" and {len(counts) - len(named):,} more" if len(counts) > len(named) else "")
