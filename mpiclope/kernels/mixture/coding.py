"""Plain passes over rows: tallies, sums, and turning the items of chosen rows into lines of counts."""

import numpy as np

from mpiclope.core.jit import kernel, lean_kernel
from mpiclope.kernels.bits import unsigned


@lean_kernel
def tally_items(
    starts: np.ndarray,
    items: np.ndarray,
    picks: np.ndarray,
    weights: np.ndarray,
    holders: np.ndarray,
    frequencies: np.ndarray,
) -> None:
    """Adds to each item's `holders` the picked rows that have it, and to its `frequencies` their weights."""
    for t in picks:
        for item in items[starts[t] : starts[t + 1]]:
            holders[unsigned(item)] += 1
            frequencies[unsigned(item)] += weights[t]


@lean_kernel
def code_rows(
    starts: np.ndarray,
    items: np.ndarray,
    picks: np.ndarray,
    line_of: np.ndarray,
    n_basket_lines: int,
    new_starts: np.ndarray,
    lines: np.ndarray,
    in_basket: np.ndarray,
) -> None:
    """Fills the last three for the picked rows. Items whose line is -1 are left out."""
    end = new_starts[0] = 0
    for row, t in enumerate(picks):
        n_basket = 0
        for item in items[starts[t] : starts[t + 1]]:
            line = lines[unsigned(end)] = line_of[unsigned(item)]
            end += line >= 0
            n_basket += 0 <= line < n_basket_lines
        new_starts[row + 1], in_basket[row] = end, n_basket


@lean_kernel
def add_weighted_counts(
    starts: np.ndarray,
    items: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    held_starts: np.ndarray,
    held_items: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Adds each row's weight to the `counts` of its cluster's histogram, which lists all of its items."""
    for t, label in enumerate(labels):
        if label >= 0:
            for item in items[starts[t] : starts[t + 1]]:
                low, length = held_starts[label], held_starts[label + 1] - held_starts[label]
                while length > 1:
                    half = length // 2
                    low += half * (held_items[unsigned(low + half)] <= item)
                    length -= half
                counts[unsigned(low)] += weights[t]


@kernel
def row_sums(starts: np.ndarray, items: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The sum of the `values` of each row's items. Whole numbers wrap round."""
    sums = np.zeros(len(starts) - 1, values.dtype)
    for t in range(len(sums)):
        for item in items[starts[t] : starts[t + 1]]:
            sums[t] += values[unsigned(item)]
    return sums
