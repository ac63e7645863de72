"""One rank's points, and the four ways of labelling them. Nothing here is collective."""

from dataclasses import replace

import numpy as np

from mpiclope.core.mpi import Ranks
from mpiclope.data.rows import JobRows
from mpiclope.kmeans.assign import DISTANCES, Bounds, assign, new_scratch, new_totals
from mpiclope.kmeans.extent import Extent
from mpiclope.kmeans.filtering import descend, new_walk
from mpiclope.kmeans.search import Centres, Matches, measure, new_matches, new_tile, prepare, search
from mpiclope.kmeans.tree import build
from mpiclope.options.kmeans import KMeansSettings

_WITH_TREE = ("tree", "hybrid")
_PROBE_LEAF = 16
_MOST_TREE_DIMENSIONS = 64  # past this a tree so rarely pays that trying one is a waste


def choose_algorithm(
    rows: JobRows[np.ndarray], extent: Extent, centres: np.ndarray, settings: KMeansSettings
) -> str:
    """Chooses the tree if it fits and, on a sample, saves half of the distances. The labels are the same.

    A distance to a box costs more than one to a point. The sample's tree has smaller leaves, and so more
    boxes, by about that factor. So its count of distances stands for the time on all the points.
    """
    points, step = rows.own, min(64, max(16, len(rows.own) // 2048))
    may_pay = len(points) > step * _PROBE_LEAF and points.shape[1] <= _MOST_TREE_DIMENSIONS
    if may_pay and rows.ranks.memory.can_spare(_tree_bytes(points, settings)):
        sample = np.concatenate([block[::step].copy() for block in rows.blocks()])
        small = replace(settings, algorithm="tree", leaf_size=_PROBE_LEAF)
        probe = Labeller(JobRows.of(Ranks(), sample), extent, small, may_reorder=True)
        probe.assign(centres)
        if probe.totals.tally[DISTANCES] < len(sample) * len(centres) / 2:
            return "tree"
    # Bounds cost about as much as 16 more centres, and save little until the centres have settled.
    return "p-cluster" if len(centres) >= 16 and settings.max_iterations > 20 else "direct"


def check_room(rows: JobRows[np.ndarray], settings: KMeansSettings) -> None:
    """A tree sorts the points, so they cannot stay in scratch files."""
    if settings.algorithm in _WITH_TREE:
        purpose, other_way = f"a tree of {len(rows.own):,} points", "pass --algorithm auto"
        rows.ranks.memory.require(_tree_bytes(rows.own, settings), purpose, other_way)


def _tree_bytes(points: np.ndarray, settings: KMeansSettings) -> int:
    """The sorted points with their former rows and labels, and the nodes: about four to a full leaf."""
    n_points, dimensions = points.shape
    node_bytes = 40 * dimensions + 32 + settings.n_clusters // 8 * (settings.algorithm == "hybrid")
    return n_points * (8 * dimensions + 24) + 4 * n_points // settings.leaf_size * node_bytes


def frozen(points: np.ndarray) -> np.ndarray:
    """A read-only view. Users' arrays may be read-only, and numba would compile again for the other kind."""
    view = np.ascontiguousarray(points, np.float64).view()
    view.flags.writeable = False
    return view


def nearest(points: np.ndarray, centres: np.ndarray, extent: Extent) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest centre, and its squared distance to it."""
    prepared, squares = prepare(centres, extent), np.empty(len(points))
    labels = _search_all(points, prepared).labels
    measure(frozen(points), labels, prepared.exact, squares)
    return labels, squares


def _search_all(points: np.ndarray, centres: Centres) -> Matches:
    matches, rows = new_matches(len(points)), np.arange(len(points), dtype=np.uintp)
    everyone = np.arange(len(centres.exact), dtype=np.int32)
    search(frozen(points), rows, everyone, centres, new_tile(*centres.exact.shape), matches)
    return matches


class Labeller:
    """A tree or none, and P-CLUSTER's bounds or none: those two choices make the four algorithms."""

    def __init__(
        self, rows: JobRows[np.ndarray], extent: Extent, settings: KMeansSettings, may_reorder: bool = False
    ) -> None:
        k, bounded = settings.n_clusters, settings.algorithm in ("p-cluster", "hybrid")
        self._rows, self._tree, points, memory = rows, None, rows.own, rows.ranks.memory
        if settings.algorithm in _WITH_TREE and len(points):
            if not may_reorder:  # building the tree sorts them
                points = np.empty(points.shape)
                for block in rows.slices(rows.block_rows):
                    points[block] = rows.own[block]
            self._tree, self._order = build(points, extent, settings.leaf_size)
            self._walk = new_walk(self._tree, k, bounded)
        self._points, self._extent, self._corner = frozen(points), extent, settings.pruning == "corner"
        self._labels = memory.full(len(points), 0, np.int32)
        self._bounds = Bounds(memory.full(len(points) * bounded, 0, np.float64), np.zeros(k), np.zeros(k))
        self._scratch = new_scratch(k, points.shape[1])
        self._iteration = 0
        self.buffer, self.totals = new_totals(k, points.shape[1])

    def assign(self, centres: np.ndarray) -> None:
        """Label every point, and fill `totals`."""
        prepared = prepare(centres, self._extent)
        self.buffer[:] = 0
        if len(self._bounds.runner_up):
            self._follow(prepared)
        self._iteration += 1
        self._centres = prepared.exact
        work = prepared, self._labels, self._bounds, self.totals, self._scratch
        if self._tree is None:
            everyone = np.arange(len(centres), dtype=np.int32)
            for block in self._rows.slices(self._rows.block_rows):
                assign(self._points, block.start, block.stop, everyone, *work)
        else:
            descend(self._points, self._tree, self._walk, self._corner, self._iteration, *work)

    def labels(self) -> np.ndarray:
        """In the order in which the points were given."""
        if self._tree is None:
            return self._labels
        labels = np.empty_like(self._labels)
        labels[self._order] = self._labels
        return labels

    def _follow(self, centres: Centres) -> None:
        if self._iteration:
            self._bounds.shifts[:] = np.linalg.norm(centres.exact - self._centres, axis=1)
        # Each centre's best match is itself, so its runner-up is the nearest other centre.
        self._bounds.safe[:] = _search_all(centres.exact, centres).runner_up / 2
        self.totals.tally[DISTANCES] += len(centres.exact) ** 2
