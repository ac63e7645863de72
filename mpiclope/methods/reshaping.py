"""Merges and splits clusters where that raises the profit. The root merges, and all ranks split."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mpiclope.core.mpi import Groups
from mpiclope.data.histograms import Histograms
from mpiclope.data.packed import Rows
from mpiclope.data.rows import JobRows
from mpiclope.data.transactions import Transactions
from mpiclope.engine.checkpoint import NO_CHECKPOINTS, NoCheckpoints
from mpiclope.kernels.counting import rows_by_cluster
from mpiclope.kernels.rule import powers
from mpiclope.kernels.splits import LEAST_PART, ClusterRows, SplitScratch, best_splits
from mpiclope.methods.mergers import ROUNDING, Merger, counts_of, sums, totals_of

_SPLITTING_BYTES = 48  # for each item of the rows that a rank takes in, and of those that it sends meanwhile
_MOST_AREA = 1 << 24  # that a rank takes in between two chances to checkpoint
_PHASE = "splitting"


class Reshaping:
    """Methods are collective. It leaves clusters of one row to the refining passes, whose moves cover them.

    Each row has a random key, and a cluster's key is the sum of its rows' keys. So a cluster that could not
    gain is recognised in later rounds, whatever its label has become, and is not tried again.
    """

    def __init__(
        self, rows: JobRows[Rows], repulsion: float, checkpoints: NoCheckpoints = NO_CHECKPOINTS
    ) -> None:
        self._checkpoints = checkpoints
        self._rows, self._ranks, n_items = rows, rows.ranks, rows.own.n_items
        self._power = rows.ranks.from_root(lambda: powers(repulsion, n_items + 1))
        self._merger, self._unsplittable = Merger(n_items, self._power, checkpoints), np.empty(0, np.int64)
        self._most_area = min(rows.ranks.allgather(rows.ranks.memory.room)) // _SPLITTING_BYTES

    def hopeless(self) -> dict[str, np.ndarray]:
        """Local. The keys of the clusters that could not gain, for `remember`."""
        return {"unmergeable": self._merger.unmergeable, "unsplittable": self._unsplittable}

    def remember(self, kept: dict[str, Any]) -> None:
        """Local."""
        self._merger.unmergeable, self._unsplittable = kept["unmergeable"], kept["unsplittable"]

    def improved(self, labels: np.ndarray) -> np.ndarray | None:
        """After all merges that help, then a split of each cluster that it helps. None if nothing does.

        The new labels keep the old ones' order, but may skip numbers.
        """
        state = self._checkpoints.recall(_PHASE, self._rows) or self._merged(labels)
        labels, keys, self._merger.unmergeable = state["labels"], state["keys"], state["unmergeable"]
        n_labels = len(keys)
        self._checkpoints.keep(_PHASE, **state)
        for batch in self._batches(state["waiting"], state["areas"]):
            leaving = self._leaving(labels, batch, n_labels)
            for some in self._ranks.memory.scattered(len(leaving)):
                labels[leaving[some]] += n_labels
            state["waiting"] = state["waiting"][len(batch) :]
            self._checkpoints.keep(_PHASE, **state)
        split = np.flatnonzero(self._rows.sizes(labels)[n_labels:])
        self._unsplittable = np.delete(keys, split)
        return labels if len(split) or state["has_merged"] else None

    def _merged(self, labels: np.ndarray) -> dict[str, Any]:
        """The state in which splitting begins. The clusters that are `waiting` have the largest first."""
        rows, sizes, groups = self._rows, self._rows.sizes(labels), Groups(self._ranks, self._ranks.size)
        n_labels, keys, several = len(sizes), self._keys(labels, len(sizes)), np.flatnonzero(sizes > 1)
        histograms = rows.histograms(rows.renumbered(labels, _numbers(several, n_labels)), on_root=True)
        # The root's group is the only one with a part.
        done = self._checkpoints.side_by_side(
            groups, ["root"], lambda _: self._merger.merged(histograms, keys[several])
        )
        self._checkpoints.forget("root")
        groups.free()
        merged_into, areas, unmergeable = self._ranks.from_root(
            lambda: (done[0], histograms.areas, self._merger.unmergeable)
        )
        into = np.arange(n_labels)
        into[several] = several[merged_into]
        keys, sizes = sums(into, keys, n_labels), sums(into, sizes, n_labels)
        areas = sums(into[several], areas, n_labels)
        waiting = np.flatnonzero((sizes >= 2 * LEAST_PART) & ~np.isin(keys, self._unsplittable))
        return {
            "labels": rows.renumbered(labels, into),
            "keys": keys,
            "areas": areas,
            "waiting": waiting[np.argsort(-areas[waiting], kind="stable")],
            "unmergeable": unmergeable,
            "has_merged": (into != np.arange(n_labels)).any(),
        }

    def _keys(self, labels: np.ndarray, n_labels: int) -> np.ndarray:
        keys = np.zeros(n_labels, np.int64)
        for block in self._rows.slices(1 << 20):
            drawn = (
                np.random.PCG64(0)
                .advance(self._rows.first + block.start)
                .random_raw(block.stop - block.start)
            )
            keys += sums(labels[block], drawn.view(np.int64), n_labels)
        self._ranks.allreduce(keys.view(np.uint64))
        return keys

    def _batches(self, clusters: np.ndarray, areas: np.ndarray) -> Iterator[np.ndarray]:
        """So few at a time that each rank has room for the rows of its share."""
        if (largest := int(areas[clusters].max(initial=0))) > 2 * self._most_area:
            self._ranks.refuse(
                f"polishing holds a whole cluster on one rank, and the largest takes about "
                f"{largest * _SPLITTING_BYTES >> 21:,}M: raise --memory, or leave out --polish"
            )
        numbers = np.cumsum(areas[clusters]) // (min(self._most_area, _MOST_AREA) * self._ranks.size)
        return filter(len, np.split(clusters, np.flatnonzero(np.diff(numbers)) + 1))

    def _leaving(self, labels: np.ndarray, batch: np.ndarray, n_labels: int) -> np.ndarray:
        """The own rows that leave a cluster of the batch. Its jth cluster is tried on rank j % P."""
        rows, ranks = self._rows, self._ranks
        numbers = _numbers(batch, 2 * n_labels)
        sent: list[list[np.ndarray]] = [[] for _ in range(ranks.size)]
        parcels: list[list[tuple[Transactions, np.ndarray]]] = [[] for _ in range(ranks.size)]
        for block in rows.slices(rows.block_rows * ranks.size):
            members = np.flatnonzero((found := numbers[labels[block]]) >= 0)
            clusters, owners = np.divmod(found[members], ranks.size)
            for rank in range(ranks.size):
                sent[rank].append(members[owners == rank] + block.start)
                parcels[rank].append((rows.own[sent[rank][-1]], clusters[owners == rank]))
        received = ranks.alltoall(parcels)
        parts, clusters_of = zip(*(parcel for parcels in received for parcel in parcels), strict=True)
        leaves = _best_splits(Transactions.joined(parts), np.concatenate(clusters_of), self._power)
        ends = np.cumsum([sum(len(part) for part, _ in parcels) for parcels in received])
        answers = ranks.alltoall(np.split(leaves, ends[:-1]))
        return np.concatenate([own for to_rank in sent for own in to_rank])[np.concatenate(answers)]


def _best_splits(rows: Transactions, labels: np.ndarray, power: np.ndarray) -> np.ndarray:
    """Local. Marks the rows that leave their cluster in its best split, where that helps."""
    histograms, leaves = Histograms.of(rows, labels), np.zeros(len(labels), bool)
    totals, clusters = totals_of(histograms, power), np.arange(len(histograms))
    members = ClusterRows(*rows_by_cluster(labels, histograms.sizes), rows.starts, rows.items)
    scratch = SplitScratch.with_room(rows.n_items, len(rows), int(totals["area"].max(initial=0)))
    to_beat = totals["worth"] * (1 + ROUNDING)
    best_splits(clusters, members, counts_of(histograms), totals, power, to_beat, scratch, leaves)
    return leaves


def _numbers(chosen: np.ndarray, n_labels: int) -> np.ndarray:
    """Each label's place among the `chosen`, or -1. The label -1 gets -1 too."""
    numbers = np.full(n_labels + 1, -1, np.int32)
    numbers[chosen] = np.arange(len(chosen))
    return numbers
