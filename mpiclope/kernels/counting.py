"""Counts each cluster's items. It stands apart so that reading a stored run compiles and loads nothing."""

import numpy as np

from mpiclope.core.jit import lean_kernel


@lean_kernel
def count_items(
    row_starts: np.ndarray,
    row_items: np.ndarray,
    rows: np.ndarray,
    sizes: np.ndarray,
    tally: np.ndarray,
    starts: np.ndarray,
    items: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Fills `starts`, `items` and `counts` from `rows`, which are grouped by cluster. `tally` is scratch."""
    first = end = 0
    for cluster in range(len(sizes)):
        for member in range(first, first + sizes[cluster]):
            for place in range(row_starts[rows[member]], row_starts[rows[member] + 1]):
                item = row_items[place]
                if tally[item] == 0:
                    items[end] = item
                    end += 1
                tally[item] += 1
        for place in range(starts[cluster], end):
            counts[place] = tally[items[place]]
            tally[items[place]] = 0
        first += sizes[cluster]
        starts[cluster + 1] = end
