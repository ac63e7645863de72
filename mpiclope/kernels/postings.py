"""Posting lists: for each item, the members of an index that hold it. All lists share one arena."""

from typing import NamedTuple

import numpy as np

from mpiclope.core.jit import inline
from mpiclope.kernels.bits import prefetch

_LIST = np.dtype([("start", np.int64), ("size", np.int32), ("capacity", np.int32)], align=True)


class Postings(NamedTuple):
    lists: np.ndarray  # _LIST [item]
    places: np.ndarray  # int32: the arena, of which only the part in use takes memory
    opened: np.ndarray  # int32: the items that have a list
    totals: np.ndarray  # int64 [3]: the arena handed out, the lists opened, and the postings

    @classmethod
    def empty(cls, n_items: int, most_postings: int) -> "Postings":
        arena = np.empty(16 * most_postings, np.int32)
        return cls(np.zeros(n_items, _LIST), arena, np.empty(n_items, np.int32), np.zeros(3, np.int64))

    def has_room(self, most_postings: int) -> bool:
        handed_out, _, n_postings = self.totals.tolist()
        # A list that doubles its way to n postings takes 4 n of the arena at most.
        return handed_out + 4 * (n_postings + most_postings) <= len(self.places)


@inline
def clear_postings(postings: Postings) -> None:
    lists, _, opened, totals = postings
    for at in range(totals[1]):
        lists[opened[at]].size = lists[opened[at]].capacity = 0
    totals[0] = totals[1] = totals[2] = 0


@inline
def fetch_lists(postings: Postings, items: np.ndarray) -> int:
    """Starts to bring these items' lists into the cache, and returns their total length."""
    total = 0
    for at in range(len(items)):
        holders = postings.lists[items[at]]
        prefetch(postings.places, holders.start)
        total += holders.size
    return total


@inline
def post(postings: Postings, item: int, place: int) -> None:
    lists, places, opened, totals = postings
    holders = lists[item]
    if holders.size == holders.capacity:
        if holders.capacity == 0:
            opened[totals[1]] = item
            totals[1] += 1
        for at in range(holders.size):
            places[totals[0] + at] = places[holders.start + at]
        holders.start, holders.capacity = totals[0], max(2 * holders.capacity, 4)
        totals[0] += holders.capacity
    places[holders.start + holders.size] = place
    holders.size += 1
    totals[2] += 1


@inline
def unpost(postings: Postings, item: int, place: int) -> None:
    holders = postings.lists[item]
    holders.size -= 1
    postings.totals[2] -= 1
    last = cell = holders.start + holders.size
    while postings.places[cell] != place:  # from the end, because most removals undo a guess just made
        cell -= 1
    postings.places[cell] = postings.places[last]
