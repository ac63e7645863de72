"""Packs numbered items into transactions. It works in blocks, so the result is the only large array."""

import numpy as np

from mpiclope.data.arrays import starts_of
from mpiclope.data.transactions import Transactions

_BLOCK_CELLS = 1 << 21


def pack_baskets(
    starts: np.ndarray, codes: np.ndarray, items: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """The starts, each row's sorted items and the number of repeats. Cell i holds `items[codes[i]]`."""
    lengths = np.zeros(len(starts) - 1, np.int64)
    packed, end, repeats = np.empty(len(codes), np.int32), 0, 0
    bits = max(int(items.max()), 1).bit_length()
    cuts = np.unique([0, *np.searchsorted(starts, range(0, len(codes), _BLOCK_CELLS // 32)), len(lengths)])
    for first, last in zip(cuts[:-1].tolist(), cuts[1:].tolist(), strict=True):
        cells = items.take(codes[starts[first] : starts[last]], mode="wrap")
        # A key has the row in its high bits and the item in its low bits, so one sort orders every row.
        n_starts = last - first + 1
        rows = np.arange(n_starts, dtype=np.int32 if n_starts << bits < 2**31 else np.int64) << bits
        keys = np.repeat(rows[:-1], np.diff(starts[first : last + 1])) | cells
        if cells.min(initial=0) < 0:
            keys = keys.compress(cells >= 0)
        if not (keys[1:] > keys[:-1]).all():
            keys.sort()
            fresh = np.concatenate(([True], keys[1:] != keys[:-1]))
            repeats += len(keys) - int(np.count_nonzero(fresh))
            keys = keys[fresh]
        same = len(keys) == len(cells)
        lengths[first:last] = np.diff(starts[first : last + 1] if same else np.searchsorted(keys, rows))
        packed[end : end + len(keys)] = keys & ((1 << bits) - 1)
        end += len(keys)
    packed.resize(end, refcheck=False)
    return starts_of(lengths), packed, repeats


def drop_unseen(rows: Transactions, n_known: int) -> tuple[Transactions, np.ndarray]:
    """Without the items from `n_known` up, and how many each row lost."""
    places = np.flatnonzero(rows.items >= n_known) if rows.n_items > n_known else np.empty(0, int)
    lost = np.searchsorted(places, rows.starts)
    items = np.delete(rows.items, places) if len(places) else rows.items
    columns = None if rows.item_columns is None else rows.item_columns[:n_known]
    return Transactions(rows.starts - lost, items, n_known, columns), np.diff(lost).astype(np.int32)
