"""Finds each cluster's best merge and best split. Clusters come as the arrays of `Histograms`."""

import numpy as np

from mpiclope.core.jit import lean_kernel


@lean_kernel
def best_merges(
    starts: np.ndarray,
    items: np.ndarray,
    sizes: np.ndarray,
    areas: np.ndarray,
    worth: np.ndarray,
    power: np.ndarray,
    clusters: np.ndarray,
    n_changed: int,
    mark: np.ndarray,
    partners: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Raises `gains` and sets `partners`, by cluster, from every pair of `clusters` with one of the first
    `n_changed` in it. `mark` is scratch by item, all -1."""
    for n in range(n_changed):
        one = clusters[n]
        for item in items[starts[one] : starts[one + 1]]:
            mark[item] = one
        for other in clusters[n + 1 :]:
            volume = (areas[one] + areas[other]) * (sizes[one] + sizes[other])
            apart = worth[one] + worth[other]
            widest = volume / (apart + min(gains[one], gains[other]))  # as a power
            width = starts[one + 1] - starts[one]
            if power[max(width, starts[other + 1] - starts[other])] > widest:
                continue
            for place in range(starts[other], starts[other + 1]):
                width += mark[items[place]] != one
                if power[width] > widest:
                    break
            else:
                gain = volume / power[width] - apart
                if gain > gains[one]:
                    gains[one], partners[one] = gain, other
                if gain > gains[other]:
                    gains[other], partners[other] = gain, one


@lean_kernel
def best_splits(
    row_starts: np.ndarray,
    row_items: np.ndarray,
    rows: np.ndarray,
    first_rows: np.ndarray,
    starts: np.ndarray,
    items: np.ndarray,
    counts: np.ndarray,
    areas: np.ndarray,
    power: np.ndarray,
    clusters: np.ndarray,
    by_item: np.ndarray,
    holders: np.ndarray,
    worth: np.ndarray,
    leaves: np.ndarray,
) -> None:
    """For each of `clusters`, finds the item whose rows are worth most apart from the others. If that
    beats its `worth`, sets `leaves` for those rows.

    Cluster k has `rows[first_rows[k]:first_rows[k + 1]]`. Scratch: `by_item` [3, items] is zeroed, and
    `holders` is as long as the largest area.
    """
    ends, total, shared = by_item[0], by_item[1], by_item[2]
    for cluster in clusters:
        members, end = rows[first_rows[cluster] : first_rows[cluster + 1]], 0
        for place in range(starts[cluster], starts[cluster + 1]):
            ends[items[place]], total[items[place]] = end, counts[place]
            end += counts[place]
        for row in members:
            for item in row_items[row_starts[row] : row_starts[row + 1]]:
                holders[ends[item]] = row
                ends[item] += 1

        own_items = items[starts[cluster] : starts[cluster + 1]]
        best, best_item = worth[cluster], -1
        for item in own_items:
            size = total[item]
            if size < 2 or size > len(members) - 2:  # one row leaves in a refining pass
                continue
            area = width = lost = 0
            for row in holders[ends[item] - size : ends[item]]:
                area += row_starts[row + 1] - row_starts[row]
                for other in row_items[row_starts[row] : row_starts[row + 1]]:
                    shared[np.uint32(other)] += 1
            # Whichever is shorter visits every counted item.
            for n in range(1 if len(own_items) < area else size):
                row = holders[ends[item] - 1 - n]
                for other in (
                    own_items if len(own_items) < area else row_items[row_starts[row] : row_starts[row + 1]]
                ):
                    width += shared[other] > 0
                    lost += shared[other] == total[other]
                    shared[other] = 0
            rest = (areas[cluster] - area) * (len(members) - size) / power[len(own_items) - lost]
            if area * size / power[width] + rest > best:
                best, best_item = area * size / power[width] + rest, item
        if best_item >= 0:
            for row in holders[ends[best_item] - total[best_item] : ends[best_item]]:
                leaves[row] = True
