"""A log of the items that clusters of baskets have lately gained or lost.

Most moves bring a wide cluster one stray item, which few other baskets have. Only those need to count their
misses in it again, and the log finds them for far less than it costs to put the cluster in an index.
A budget that rises concerns the baskets of its band alone. It is logged as an item that just those have.
"""

from typing import NamedTuple

import numpy as np

from mpiclope.core.jit import inline
from mpiclope.kernels.baskets import BasketStore, count_lacked
from mpiclope.kernels.bits import signed, unsigned
from mpiclope.kernels.rule import list_candidate

_FLIP = np.dtype([("item", np.uint32), ("slot", np.int32), ("earlier", np.uint16)], align=True)
_MOST_FLIPS = 4096
_WIDE = 48  # items; an index takes in a narrower cluster for less than a band's baskets spend on it


class FlipLog(NamedTuple):
    latest: np.ndarray  # uint16 [item, and then band]: its last flip, or 0
    flips: np.ndarray  # _FLIP, from 1; `earlier` is the same item's flip before this one, or 0
    size: np.ndarray  # int64 [1]

    @classmethod
    def empty(cls, n_items: int) -> "FlipLog":
        return cls(np.zeros(n_items, np.uint16), np.empty(_MOST_FLIPS + 1, _FLIP), np.zeros(1, np.int64))


@inline
def clear_flips(log: FlipLog) -> None:
    for place in range(1, log.size[0] + 1):
        log.latest[log.flips[place].item] = 0
    log.size[0] = 0


@inline
def log_flips(log: FlipLog, store: BasketStore, slot: int) -> bool:
    """Logs the last shift, and says so, unless the cluster had better enter the index."""
    cluster, n_flipped, n_raised = store.clusters[slot], signed(store.flipped[0]), 0
    for band in range(len(store.rebudgeted)):
        n_raised += store.rebudgeted[band] > 0
    if cluster.size <= 1 or (n_raised and cluster.width < _WIDE):
        return False
    if log.size[0] + n_flipped + n_raised > _MOST_FLIPS:
        return False
    for place in range(1, n_flipped + 1):
        _append(log, signed(store.flipped[place]), slot)
    for band in range(len(store.rebudgeted) if n_raised else 0):
        if store.rebudgeted[band] > 0:
            _append(log, store.n_items + band, slot)
    return True


@inline
def _append(log: FlipLog, item: int, slot: int) -> None:
    log.size[0] += 1
    flip = log.flips[log.size[0]]
    flip.item, flip.slot, flip.earlier = item, slot, log.latest[item]
    log.latest[item] = log.size[0]


@inline
def list_flippers(
    log: FlipLog, store: BasketStore, row: np.ndarray, home: int, found: np.ndarray, end: int
) -> int:
    """Appends to `found` each cluster but `home` that is logged under an item of the row and has rows."""
    first = end
    for place in range(len(row) + 1 if log.size[0] else 0):
        item = row[place] if place < len(row) else store.n_items + store.rule.band_of[place]
        at = log.latest[np.uint32(item)]
        while at:
            slot, at = signed(log.flips[at].slot), log.flips[at].earlier
            is_new = slot != home and store.clusters[unsigned(slot)].size > 0
            for listed in range(first, end):
                is_new &= found[listed].slot != slot
            if is_new:
                misses = count_lacked(store.cells, store.tables[slot], row)
                end = list_candidate(found, end, store.clusters, slot, len(row), misses, store.rule.power)
    return end
