"""The known classes of each cluster's rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mpiclope.metrics import class_table
from mpiclope.readers.columns import Column
from mpiclope.report.table import Table
from mpiclope.text import shorten

MOST_COLUMNS = 7  # with more classes than this, a cross table is mostly blank and too wide to read
MOST_NAMED = 3


class Classes:
    def __init__(self, labels: np.ndarray, truth: Column, n_clusters: int) -> None:
        names = truth.texts()
        clusters, classes, counts = class_table(labels, truth.codes)
        order = np.lexsort((-counts, clusters))
        self._cells = [
            (names[c], n) for c, n in zip(classes[order].tolist(), counts[order].tolist(), strict=True)
        ]
        self._starts = np.searchsorted(clusters, np.arange(n_clusters + 1)).tolist()
        totals = np.bincount(classes, counts).astype(int).tolist()
        self.totals = {names[c]: n for c, n in sorted(enumerate(totals), key=lambda pair: -pair[1]) if n}

    def of(self, cluster: int) -> dict[str, int]:
        """Rows by class, the most common first."""
        return dict(self._cells[self._starts[cluster] : self._starts[cluster + 1]])


def cross_table(names: Sequence[str], clusters: dict[int, dict[str, int]]) -> Table:
    """A column for each class or, where there are many, each cluster's main ones."""
    few = len(names) <= MOST_COLUMNS
    rows: list[list[Any]] = []
    for label, counts in clusters.items():
        total = sum(counts.values())
        cells = [counts.get(name, 0) for name in names] if few else [main_classes(counts)]
        rows.append([label, total, max(counts.values()) / total if total else None, *cells])
    header = ["Cluster", "Rows", "Purity", *([shorten(name, 24) for name in names] if few else ["Classes"])]
    return Table(header, rows, {0: "d", 2: ".1%"})


def main_classes(counts: dict[str, int]) -> str:
    named = [f"{shorten(name, 32)} ({count:,})" for name, count in list(counts.items())[:MOST_NAMED]]
    return ", ".join(named) + (f" and {len(counts) - len(named):,} more" if len(counts) > len(named) else "")
