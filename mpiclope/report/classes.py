"""The known classes of each cluster's rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mpiclope.core.text import shorten
from mpiclope.data.agreement import class_table
from mpiclope.data.columns import Column
from mpiclope.report.table import Table

MOST_COLUMNS = 7  # with more classes than this, a cross table is mostly blank and too wide to read
MOST_NAMED = 3


class Classes:
    def __init__(self, labels: np.ndarray, truth: Column, n_clusters: int) -> None:
        self._names = np.array(truth.texts(), object)
        clusters, classes, counts = class_table(labels, truth.codes)
        order = np.lexsort((-counts, clusters))
        self._classes, self._counts = classes[order], counts[order]
        self._starts = np.searchsorted(clusters, np.arange(n_clusters + 1))
        totals = np.bincount(classes, counts).astype(int)
        present = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
        self.totals = self._named(present, totals[present])

    def of(self, cluster: int) -> dict[str, int]:
        """Rows by class, the most common first."""
        cells = slice(self._starts[cluster], self._starts[cluster + 1])
        return self._named(self._classes[cells], self._counts[cells])

    def _named(self, classes: np.ndarray, counts: np.ndarray) -> dict[str, int]:
        return dict(zip(self._names[classes].tolist(), counts.tolist(), strict=True))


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
