"""What the visiting kernels ask of a layout.

A layout is two named tuples of arrays: a *store* of histograms, and an *index* that finds the clusters
a transaction may join. Their methods below are compiled into the kernels, chosen by the type of the
first argument. A cluster is named by its *slot* in this rank's arrays.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mpiclope.core.jit import inline, method

NOWHERE = -1  # no slot on this rank
SPENT, SPARED = range(2)

# The store
length_of: Callable[..., int] = method("length_of")  # (row)
score_remove: Callable[..., float] = method("score_remove")  # (slot, row, length): DeltaRemove
shift: Callable[..., bool] = method("shift")  # (slot, row, length, step): True if indexes must `follow`
fill: Callable[..., None] = method("fill")  # (slot, items, counts): loads a histogram; N, S and W are set
expect: Callable[..., None] = method("expect", lambda store, slot, row: None)  # a `shift` is coming
expect_score: Callable[..., None] = method("expect_score", lambda store, slot: None)  # or a `score_remove`

# The index
clear: Callable[..., None] = method("clear")  # (): before `members` is emptied
enter: Callable[..., None] = method("enter")  # (store, slot): take in a new member
follow: Callable[..., None] = method("follow")  # (store, slot, step): after a member's `shift`
probe: Callable[..., int] = method("probe")  # (store, row, length, home, found, end): see below
expect_probe: Callable[..., None] = method("expect_probe", lambda index, store, row, home: None)  # it is next

# While no row moves, an index may *sift* a run's first rows together. `probe_sifted` then ends each probe.
sift: Callable[..., int] = method("sift", lambda index, store, starts, cells: 0)  # returns how many it took
probe_sifted: Callable[..., int] = method(
    "probe_sifted", lambda index, store, number, row, home, found, end: end
)
warming: Callable[..., int] = method("warming", lambda index: 0)  # the effort that a sift takes for any rows

# An index that is emptied every window may *log* a shift, and so be spared the entering of a wide cluster.
# `probe_logged` then lists each such cluster whose shift concerns the row.
log_shift: Callable[..., bool] = method("log_shift", lambda index, store, slot: False)  # True if it did
probe_logged: Callable[..., int] = method(
    "probe_logged", lambda index, store, row, length, home, found, end: end
)

# A probe appends to `found`, from `end` on, every member but `home` whose DeltaAdd is at least a new
# cluster's score, and perhaps others. It returns the new end.
CANDIDATE = np.dtype([("score", np.float64), ("slot", np.int32), ("misses", np.int32)], align=True)


class Members(NamedTuple):
    """The clusters in an index."""

    slots: np.ndarray  # int32 [place]
    places: np.ndarray  # int32 [slot]; NOWHERE if it is no member
    size: np.ndarray  # int64 [1]
    effort: np.ndarray  # int64 [2]: about the nanoseconds SPENT on probes and SPARED by sifts; not timed
    is_brief: bool  # it is emptied every window, so that must be cheap

    @classmethod
    def none(cls, n_slots: int, effort: np.ndarray, most: int = 0) -> "Members":
        """An index with a `most` is brief, and has room for only so many members."""
        slots, places = np.empty(most or n_slots, np.int32), np.full(n_slots, NOWHERE, np.int32)
        return cls(slots, places, np.zeros(1, np.int64), effort, most > 0)


@inline
def admit(members: Members, slot: int) -> None:
    members.slots[members.size[0]] = slot
    members.places[slot] = members.size[0]
    members.size[0] += 1


def extended(array: np.ndarray, length: int, value: int = 0) -> np.ndarray:
    """A longer copy. Zeros take no memory until they are written."""
    shape = (length, *array.shape[1:])
    longer = np.full(shape, value, array.dtype) if value else np.zeros(shape, array.dtype)
    longer[: len(array)] = array
    return longer
