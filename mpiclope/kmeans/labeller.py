"""One rank's points, and the four ways of labelling them. Nothing here is collective."""

from dataclasses import replace

import numpy as np

from mpiclope.kmeans.assign import DISTANCES, Bounds, assign, new_scratch, new_totals
from mpiclope.kmeans.extent import Extent
from mpiclope.kmeans.filtering import descend, new_walk
from mpiclope.kmeans.search import Centres, Matches, measure, new_matches, new_tile, prepare, search
from mpiclope.kmeans.tree import build
from mpiclope.options.kmeans import KMeansSettings

_PROBE_LEAF = 16
_MOST_TREE_DIMENSIONS = 64  # past this a tree so rarely pays that trying one is a waste


def choose_algorithm(
    points: np.ndarray, extent: Extent, centres: np.ndarray, settings: KMeansSettings
) -> str:
    """Chooses the tree if, on a sample, it saves half of the distances. The labels do not depend on this.

    A distance to a box costs more than one to a point. The sample's tree has smaller leaves, and so more
    boxes, by about that factor. So its count of distances stands for the time on all the points.
    """
    sample = points[:: min(64, max(16, len(points) // 2048))]
    if len(sample) > _PROBE_LEAF and points.shape[1] <= _MOST_TREE_DIMENSIONS:
        probe = Labeller(sample, extent, replace(settings, algorithm="tree", leaf_size=_PROBE_LEAF))
        probe.assign(centres)
        if probe.totals.tally[DISTANCES] < len(sample) * len(centres) / 2:
            return "tree"
    # Bounds cost about as much as 16 more centres, and save little until the centres have settled.
    return "p-cluster" if len(centres) >= 16 and settings.max_iterations > 20 else "direct"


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
        self, points: np.ndarray, extent: Extent, settings: KMeansSettings, may_reorder: bool = False
    ) -> None:
        k, bounded = settings.n_clusters, settings.algorithm in ("p-cluster", "hybrid")
        self._tree = None
        if settings.algorithm in ("tree", "hybrid") and len(points):
            points = points if may_reorder else points.copy()  # building the tree sorts them
            self._tree, self._order = build(points, extent, settings.leaf_size)
            self._walk = new_walk(self._tree, k, bounded)
        self._points, self._extent, self._corner = frozen(points), extent, settings.pruning == "corner"
        self._labels = np.zeros(len(points), np.int32)
        self._bounds = Bounds(np.zeros(len(points) * bounded), np.zeros(k), np.zeros(k))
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
            assign(self._points, 0, len(self._points), np.arange(len(centres), dtype=np.int32), *work)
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
