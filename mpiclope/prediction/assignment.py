"""Finds each new transaction's best cluster among fixed ones, which are dealt across ranks as in a fit."""

import numpy as np

from mpiclope.core.mpi import SCORE_INDEX, Ranks
from mpiclope.data.histograms import Histograms
from mpiclope.data.transactions import Transactions
from mpiclope.engine.layouts import EncodedRows, Layout, layout_for
from mpiclope.engine.shard import Shard
from mpiclope.kernels import window
from mpiclope.kernels.rule import Rule
from mpiclope.kernels.steps import NOWHERE
from mpiclope.kernels.visit import NEW
from mpiclope.kernels.weighted import xlogx_table
from mpiclope.options.fit import Settings
from mpiclope.partition import deal

# The index finds the clusters that beat a floor. A high floor is quick and settles most rows, so each
# lower one, given as a share of a new cluster's score, is tried only on the rows that are left.
_FLOORS = (1.0, 0.6, 0.3, 0.0, -np.inf)
_BLOCK_ROWS = 65536
_MOST_CANDIDATES = 1 << 22


def assign(
    ranks: Ranks,
    histograms: Histograms | None,
    ages: np.ndarray | None,
    transactions: Transactions | None,
    settings: Settings,
) -> tuple[np.ndarray, np.ndarray]:
    """Collective. On the root, each row's cluster by DeltaAdd (the oldest among equals) and that score.

    Only the root passes the data. An empty row gets -1 and NaN.
    """
    n_rows = 0 if transactions is None else len(transactions)
    labels, scores = np.full(n_rows, -1, np.int32), np.full(n_rows, np.nan)
    layout = ranks.from_root(lambda: _layout(histograms, transactions, settings))
    left = oldest_first = np.empty(0, np.int64)
    rows = None
    if transactions is not None and histograms is not None and ages is not None:
        left, oldest_first = np.flatnonzero(transactions.lengths), np.argsort(ages)
        rows, histograms = layout.encode(transactions), histograms.take(oldest_first)
    alone = layout.rule.alone[layout.lengths]
    for floor in _FLOORS:
        n_left = ranks.broadcast_object(len(left))
        if n_left == 0:
            break
        layout.rule = Rule.of(layout.rule.power, layout.lengths, alone * floor)
        shard, n_clusters = deal(ranks, layout, histograms, ranks.size)
        for first in range(0, n_left, _BLOCK_ROWS):
            block = left[first : first + _BLOCK_ROWS]
            taken = ranks.broadcast_object(rows and layout.take(rows, block))
            winners = _offers(shard, taken, min(_BLOCK_ROWS, n_left - first), n_clusters)
            ranks.maxloc(winners)
            if ranks.is_root:
                won = winners["index"] != NEW
                labels[block[won]] = oldest_first[winners["index"][won] - 1]
                scores[block[won]] = winners["score"][won]
        left = left[labels[left] < 0]
    return labels, scores


def _layout(histograms: Histograms | None, transactions: Transactions | None, settings: Settings) -> Layout:
    assert histograms is not None and transactions is not None and settings.repulsion is not None
    table = xlogx_table(histograms.sizes.max(initial=0) + 2) if settings.weighted else None
    return layout_for(transactions, settings.weighted)(transactions, settings.repulsion, table)


def _offers(shard: Shard, rows: EncodedRows, n_rows: int, n_clusters: int) -> np.ndarray:
    homes = np.full(n_rows, NOWHERE, np.int32)
    shard.survey(0)
    shard.open(rows, 0, 0, homes, homes, np.zeros(n_rows))
    ballot = window.Ballot.blank(np.zeros(n_rows), np.zeros(1, np.int64))
    step = max(_MOST_CANDIDATES // max(n_clusters, 1), 1)
    for first in range(0, n_rows, step):
        shard.offer(ballot, first, min(first + step, n_rows))
    offers = np.empty(n_rows, SCORE_INDEX)
    offers["score"], offers["index"] = ballot.votes["score"], ballot.votes["choice"]
    return offers
