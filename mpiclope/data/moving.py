"""Moves runs of rows between ranks, a bounded piece at a time. What takes `ranks` is collective."""

from dataclasses import replace
from typing import Any

import numpy as np

from mpiclope.core.mpi import Groups, Ranks
from mpiclope.data.packed import PackedTable
from mpiclope.data.transactions import Transactions, kept_lengths, kept_starts

_BYTES_A_ROUND = 32 << 20  # that one rank sends at most, even if it holds what all the others want


def even_bounds(n_rows: int, n_ranks: int) -> np.ndarray:
    return n_rows * np.arange(n_ranks + 1) // n_ranks


def spans_of(bounds: np.ndarray) -> np.ndarray:
    """Each rank's first row, and the row after its last."""
    return np.stack((bounds[:-1], bounds[1:]), axis=1)


def spans_in_group(groups: Groups, group: int, n_rows: int) -> np.ndarray:
    """For all ranks, when the members of this group share so many rows evenly and the others have none."""
    spans = np.zeros((groups.n_ranks, 2), np.int64)
    members = spans[group :: groups.count]
    members[:] = spans_of(even_bounds(n_rows, len(members)))
    return spans


def moved(ranks: Ranks, values: Any, held: np.ndarray, wanted: np.ndarray) -> Any:
    """Rank p passes the `values` of rows `held[p, 0]:held[p, 1]`, and gets those of the rows `wanted[p]`.

    `values` are rows, or an array with an element for each. No row is held twice, but many ranks may want it.
    """
    if np.array_equal(held, wanted):
        return values
    if isinstance(values, PackedTable):
        words, lengths = (_moved(ranks, array, held, wanted) for array in (values.words, values.lengths))
        return replace(values, words=words, lengths=lengths)
    if not isinstance(values, Transactions):
        return _moved(ranks, values, held, wanted)
    in_cells = values.starts[np.clip(np.array([held, wanted]) - held[ranks.rank, 0], 0, len(values))]
    ranks.allreduce(in_cells)
    starts = kept_starts(ranks.memory, _moved(ranks, kept_lengths(ranks.memory, values), held, wanted))
    return replace(values, starts=starts, items=_moved(ranks, values.items, *in_cells))


def from_root(ranks: Ranks, values: Any, wanted: np.ndarray) -> np.ndarray:
    """The root passes all rows' values, which may be an HDF5 data set. The others pass an empty array."""
    held = np.zeros_like(wanted)
    held[0, 1] = wanted.max()
    return _moved(ranks, values, held, wanted, may_view=False)


def _moved(
    ranks: Ranks, values: Any, held: np.ndarray, wanted: np.ndarray, may_view: bool = True
) -> np.ndarray:
    (own, _), (low, high), sample = held[ranks.rank], wanted[ranks.rank], values[:0]
    has_all = may_view & (held[:, 0] <= wanted[:, 0]) & (wanted[:, 1] <= held[:, 1])
    result = (
        values[low - own : high - own]
        if has_all[ranks.rank]
        else ranks.memory.empty((high - low, *sample.shape[1:]), sample.dtype)
    )
    firsts, lasts = wanted[:, 0], np.where(has_all, wanted[:, 0], wanted[:, 1])
    step = max(
        _BYTES_A_ROUND // (ranks.size * sample.itemsize * max(np.prod(sample.shape[1:], dtype=int), 1)), 1
    )
    for piece in ranks.memory.slices(int((lasts - firsts).max()), step):
        cuts = np.minimum(firsts[:, None] + [piece.start, piece.stop], lasts[:, None])
        parts = ranks.alltoall([values[first:last] for first, last in np.clip(cuts - own, 0, len(values))])
        for part, first in zip(parts, np.maximum(held[:, 0], cuts[ranks.rank, 0]) - low, strict=True):
            if len(part):
                result[first : first + len(part)] = part
    return result
