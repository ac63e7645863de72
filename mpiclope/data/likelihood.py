"""The model: what a cluster's counts say about the chance of a row.

Items fall into *blocks*. Each column of a table is one, and a cluster gives a chance to each of its values,
so a missing cell says nothing. All other items form block 0, the basket, and a cluster gives each a chance to
be the next one in it, so a basket's size says nothing either.
"""

from typing import NamedTuple

import numpy as np

from mpiclope.data.arrays import starts_of
from mpiclope.data.histograms import Histograms
from mpiclope.data.mixture import Mixture
from mpiclope.data.transactions import Transactions

SMOOTHING = 0.5  # the prior's mean count of an item, where no search tunes it: Jeffreys's value
GRAIN = 2.0**-20  # weights are multiples of it, so their sum is exact in any order of a row's items
_SLIGHT = 0.01  # of a row. Leaving out smaller counts keeps the lists of rare items short
_BANDS, _SCALINGS = 32, 20
_CERTAIN = 2.0**24  # beyond any log-likelihood


def blocks_of(n_items: int, item_columns: np.ndarray | None) -> np.ndarray:
    """Each item's block. A column with one value is a tick box, and tick boxes form a basket."""
    if item_columns is None:
        return np.zeros(n_items, np.int32)
    return np.where(np.bincount(item_columns)[item_columns] > 1, item_columns + 1, 0).astype(np.int32)


def overall_chances(frequencies: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """Each item's chance within its block, in one cluster of all rows."""
    return frequencies / np.maximum(np.bincount(blocks, frequencies), GRAIN)[blocks]


def priors_of(frequencies: np.ndarray, blocks: np.ndarray, smoothing: float) -> np.ndarray:
    """What every cluster adds to its count of each item. It draws a small cluster towards the whole."""
    widths = np.bincount(blocks, frequencies > 0)
    return np.ceil(smoothing * widths[blocks] * overall_chances(frequencies, blocks) / GRAIN) * GRAIN


def saturation(
    frequencies: np.ndarray, sizes: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What a basket's size says about its items where there are no groups at all.

    A basket holds an item once at most, so popular items make up less of a large one. With d independent
    picks, an item of popularity p is in it with the chance 1 - exp(-d p). This fits every d and p to the
    items' `frequencies` and the baskets' `sizes`. It returns the largest size in each band of sizes, each
    item's kind, and the bits that an item saves [band, kind].
    """
    tops = np.unique(np.rint(np.geomspace(1, sizes.max(), _BANDS)))
    bands = np.searchsorted(tops, sizes)
    baskets, cells = (np.bincount(bands, weights * per, len(tops)) for per in (sizes > 0, sizes))
    tops, baskets, lengths = tops[cells > 0], baskets[cells > 0], cells[cells > 0] / baskets[cells > 0]
    _, kinds, n_alike = np.unique(
        np.rint(_BANDS * np.log(frequencies)), return_inverse=True, return_counts=True
    )
    wanted = np.bincount(kinds, frequencies) / n_alike
    picks, popularity = lengths[:, None], wanted / frequencies.sum()
    for _ in range(_SCALINGS):
        popularity = popularity * wanted / (baskets[:, None] * -np.expm1(-picks * popularity)).sum(0)
        present = -np.expm1(-picks * popularity)
        picks = picks * (lengths / (present * n_alike).sum(1))[:, None]
    chances = present / (present * n_alike).sum(1, keepdims=True)
    return tops, kinds, _grained(np.log2(chances * frequencies.sum() / wanted))


class Counts(NamedTuple):
    """Item `items[n]` occurs `counts[n]` times in cluster `clusters[n]`. A pair is listed once at most."""

    items: np.ndarray
    clusters: np.ndarray
    counts: np.ndarray
    sizes: np.ndarray  # [K]
    blocks: np.ndarray  # [all items]
    smoothing: float = SMOOTHING

    @classmethod
    def of_table(cls, table: np.ndarray, items: np.ndarray, blocks: np.ndarray, smoothing: float) -> "Counts":
        """From a column for each cluster, with a line for each of these items and a last one of sizes."""
        lines, clusters = np.nonzero(table[: len(items)] > _SLIGHT)
        return cls(items[lines], clusters, table[lines, clusters], table[-1], blocks, smoothing)

    @classmethod
    def of_histograms(cls, histograms: Histograms, blocks: np.ndarray) -> "Counts":
        return cls(histograms.items, histograms.clusters, histograms.counts, histograms.sizes, blocks)

    def mixture(self) -> Mixture:
        items, clusters, counts, sizes, blocks, smoothing = self
        n_clusters, n_blocks = len(sizes), int(blocks.max(initial=0)) + 1
        priors = priors_of(np.bincount(items, counts, len(blocks)), blocks, smoothing)
        totals = np.bincount(
            blocks[items].astype(np.int64) * n_clusters + clusters, counts, n_blocks * n_clusters
        )
        block_priors = np.maximum(np.bincount(blocks, priors, n_blocks), GRAIN)
        per_item = _grained(-np.log1p(totals.reshape(n_blocks, n_clusters) / block_priors[:, None]))
        per_row = np.log((sizes + 1) / (sizes + 1).sum())
        weights = _grained(np.log1p(counts / priors[items]))
        return _listed(items, clusters, weights, per_row, per_item, blocks)


def mixture_of(histograms: Histograms, n_items: int, item_columns: np.ndarray | None = None) -> Mixture:
    """The mixture that these clusters estimate, for when their rows are gone."""
    return Counts.of_histograms(histograms, blocks_of(n_items, item_columns)).mixture()


def pinned(mixture: Mixture, components: np.ndarray, rows: Transactions) -> Mixture:
    """The mixture in which each of these components wins its one of the different `rows`, and no other."""
    assert mixture.blocks is not None
    items = np.repeat(np.arange(len(mixture.blocks)), np.diff(mixture.starts))
    kept = ~np.isin(mixture.components, components)
    per_row, per_item = mixture.per_row.copy(), mixture.per_item.reshape(-1, len(mixture.labels)).copy()
    # Each item that the row has adds _CERTAIN to the score, and any other takes as much away.
    per_row[components] = mixture.score(rows).top + 1 - _CERTAIN * rows.lengths
    per_item[:, components] = -_CERTAIN
    # An item whose only weights were in these components still counts as known.
    orphans = np.setdiff1d(items, np.concatenate((items[kept], rows.items)))
    return _listed(
        np.concatenate((items[kept], rows.items, orphans)),
        np.concatenate(
            (
                mixture.components[kept],
                np.repeat(components, rows.lengths),
                np.full(len(orphans), components[0]),
            )
        ),
        np.concatenate(
            (mixture.weights[kept], np.full(len(rows.items), 2 * _CERTAIN), np.zeros(len(orphans)))
        ),
        per_row,
        per_item,
        mixture.blocks,
    )


def _listed(
    items: np.ndarray,
    components: np.ndarray,
    weights: np.ndarray,
    per_row: np.ndarray,
    per_item: np.ndarray,
    blocks: np.ndarray,
) -> Mixture:
    """Sorts weights by item. One that many components have gets a full list, which is quicker to add."""
    n_components = len(per_row)
    lengths = np.bincount(items, minlength=len(blocks))
    is_full = 4 * lengths >= n_components
    starts = starts_of(np.where(is_full, n_components, lengths))
    order = np.argsort(items, kind="stable")
    items, components = items[order], components[order]
    places = starts[items] + np.where(
        is_full[items], components, np.arange(len(items)) - starts_of(lengths)[items]
    )
    listed, all_weights = np.empty(starts[-1], np.int32), np.zeros(starts[-1])
    # A full list takes in its block's term, which spares a second list.
    full = starts[:-1][is_full, None] + np.arange(n_components)
    listed[full], all_weights[full] = np.arange(n_components), per_item[blocks[is_full]] - per_item[0]
    listed[places] = components
    all_weights[places] += weights[order]
    labels, blocks = np.arange(n_components, dtype=np.int32), np.where(is_full, 0, blocks).astype(np.int32)
    return Mixture(starts, listed, all_weights, per_row, per_item.ravel(), labels, blocks)


def _grained(values: np.ndarray) -> np.ndarray:
    return np.rint(values / GRAIN) * GRAIN
