"""Small operations on labels and samples, which several methods need."""

import numpy as np

from mpiclope.data.histograms import Histograms, cluster_sizes
from mpiclope.data.packed import Rows
from mpiclope.data.rows import JobRows
from mpiclope.kernels.rule import powers, worth


def compacted(labels: np.ndarray) -> np.ndarray:
    """The same order of labels, with the unused numbers closed up. -1 stays."""
    numbers = np.cumsum(cluster_sizes(labels) > 0) - 1
    return np.append(numbers, -1).astype(np.int32)[labels]


def pooled(labels: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """Every cluster that `keep` does not mark goes into one."""
    return compacted(np.where(keep[labels], labels, len(keep)))


def plain_profit(histograms: Histograms, repulsion: float) -> float:
    power = powers(repulsion, histograms.widths.max(initial=1) + 1)
    worths = worth(histograms.areas.astype(float), histograms.sizes, histograms.widths, power)
    return float(worths.sum() / max(histograms.sizes.sum(), 1))


def sample_size(rows: JobRows[Rows], n_cells: int, least: int) -> int:
    """Collective. How many rows hold about this many items in all, or `least` if that is more."""
    return max(least, n_cells * rows.n_filled // max(rows.n_cells, 1))
