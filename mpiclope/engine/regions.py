"""Puts shuffled rows in their places in a scratch file, where writing each by itself takes a page fault.

The array is cut into *regions* that fit in memory. A row that arrives is appended to the region of its place.
Once all have come, each region is put in order. It is all local.
"""

from collections.abc import Iterator

import numpy as np

from mpiclope.core.memory import Memory

_REGION_BYTES = 8 << 20
_PLACE_BYTES = 12  # a row's place, and the copy that NumPy indexes with
_REGIONS_A_TRIM = 8


class Regions:
    def __init__(self, memory: Memory, n_rows: int, n_bytes: int) -> None:
        """For an array of so many rows and bytes, of which every row will arrive once."""
        self._memory, self._places = memory, memory.empty(n_rows, np.int32)
        self._length = max(_REGION_BYTES * n_rows // (n_bytes + _PLACE_BYTES * n_rows), 1)
        self.firsts = np.arange(0, n_rows, self._length)  # each region's first row
        self._ends = self.firsts.tolist()  # of the rows that have arrived

    def appended(self, places: np.ndarray) -> Iterator[tuple[int, np.ndarray, slice]]:
        """For rows that arrive with these places: each region, which of them it gets, and where they lie."""
        regions = (places // self._length).astype(np.min_scalar_type(len(self._ends)))
        by_region = np.argsort(regions, kind="stable")
        shares = np.split(by_region, np.cumsum(np.bincount(regions))[:-1])
        for some in self._memory.slices(len(shares), _REGIONS_A_TRIM):
            for region, picks in enumerate(shares[some], some.start):
                span = slice(self._ends[region], self._ends[region] + len(picks))
                self._places[span], self._ends[region] = places[picks], span.stop
                yield region, picks, span

    def __iter__(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Each region, with the places of the rows that now lie in it."""
        return ((span, self._places[span]) for span in self._memory.slices(len(self._places), self._length))
