"""Inputs for the engine's property tests, and the comparison with the plain CLOPE."""

import itertools
from contextlib import ExitStack
from dataclasses import dataclass
from unittest.mock import patch

import numpy as np
from hypothesis import strategies as st
from plain_clope import clope

from mpiclope.core.memory import Memory
from mpiclope.core.mpi import Ranks
from mpiclope.data.rows import JobRows
from mpiclope.data.transactions import Transactions
from mpiclope.engine.layouts import BasketLayout, TableLayout, WeightedLayout
from mpiclope.methods import replicas

spreads = st.sampled_from(["even", "uneven", "root"])
LAYOUTS = [TableLayout, BasketLayout, WeightedLayout]
repulsions = st.sampled_from([1.0, 2.0, 2.0, 0.5, 1.2, 1.5, 2.6, 3.1, 6.0, 20.0])  # 1 and 2 tie the most


@dataclass
class Case:
    rows: list
    n_items: int
    item_columns: list | None = None

    @property
    def transactions(self):
        starts = np.cumsum([0, *map(len, self.rows)])
        items = np.fromiter(itertools.chain(*self.rows), np.int32)
        columns = None if self.item_columns is None else np.array(self.item_columns, np.int32)
        return Transactions(starts, items, self.n_items, columns)


def noisy_baskets(seed, n_rows, n_items, length, n_patterns, noise):
    """Copies of a few patterns, with items dropped and added: some rows repeat, and some are empty."""
    rng = np.random.default_rng(seed)
    patterns = [rng.integers(n_items, size=rng.integers(1, length + 1)) for _ in range(n_patterns)]
    rows = []
    for pattern in rng.integers(n_patterns, size=n_rows):
        kept = patterns[pattern][rng.random(len(patterns[pattern])) >= noise]
        rows.append(list({*kept.tolist(), *rng.integers(n_items, size=rng.poisson(noise * length)).tolist()}))
    return Case(rows, n_items)


def noisy_table(seed, n_rows, n_columns, levels, n_patterns, noise, missing):
    rng = np.random.default_rng(seed)
    cells = rng.integers(levels, size=(n_patterns, n_columns))[rng.integers(n_patterns, size=n_rows)]
    cells = np.where(rng.random(cells.shape) < noise, rng.integers(levels, size=cells.shape), cells)
    items = cells * n_columns + np.arange(n_columns)
    rows = [row[rng.random(n_columns) >= missing].tolist() for row in items]
    return Case(rows, levels * n_columns, list(range(n_columns)) * levels)


_shape = {
    "seed": st.integers(0, 2**32),
    "n_rows": st.sampled_from([40, 70, 15, 5, 2, 1]),
    "n_patterns": st.sampled_from([4, 12, 1, 50]),
    "noise": st.sampled_from([0.3, 0.1, 0.0, 0.6]),
}
tables = st.builds(
    noisy_table,
    n_columns=st.sampled_from([5, 9, 2, 1]),
    levels=st.sampled_from([3, 2, 8]),
    missing=st.sampled_from([0.0, 0.2, 0.7]),
    **_shape,
)
baskets = st.builds(
    noisy_baskets, n_items=st.sampled_from([12, 3, 80, 700]), length=st.sampled_from([5, 2, 25]), **_shape
)


ways = st.fixed_dictionaries(
    {
        "distribute": st.sampled_from(["rows", "clusters", "auto"]),
        "window": st.sampled_from([16, None, 3, 1000, 1]),
    }
)


def cases(layout):
    return tables if layout is WeightedLayout else tables | baskets


def job(transactions, ranks=None, spread="root"):
    """Collective. The root owns all rows, or they are spread evenly, or unevenly with none for the root."""
    ranks = ranks or Ranks()
    shares = {
        "root": np.sign,
        "even": lambda turns: turns,
        "uneven": lambda turns: (turns - (ranks.size > 1)).clip(0) ** 2,
    }
    ends = shares[spread](np.arange(ranks.size + 1))
    first, last = (len(transactions) * ends // ends[-1])[ranks.rank :][:2]
    return JobRows.of(ranks, transactions[first:last])


def spilling():
    """Puts every array that grows with the input in a scratch file."""
    return patch.object(Memory, "_holds", lambda _, n_bytes: not n_bytes)


def forced(layout, block_rows=None):
    """Shrinks the engine's sizes, so that small inputs take the paths of large ones."""
    stack = ExitStack()
    stack.enter_context(patch("mpiclope.driver.layout_for", return_value=layout))
    if block_rows:
        stack.enter_context(
            patch.multiple("mpiclope.driver", _LEAST_BLOCK=1, _MOST_BLOCK=block_rows, _BLOCKS_A_PASS=1)
        )
        stack.enter_context(patch("mpiclope.engine.shard._FIRST_SLOTS", 1))
        stack.enter_context(patch("mpiclope.engine.deck._VALUES_A_ROUND", block_rows + 2))
        stack.enter_context(patch("mpiclope.data.rows._BLOCK_CELLS", 4 * block_rows))
        stack.enter_context(patch("mpiclope.partition._FEW_ROWS", 1))
        stack.enter_context(patch("mpiclope.engine.windows._LEAST_LETTER", 16))
        stack.enter_context(patch.multiple("mpiclope.kernels.window_pace", _LEAST_WINDOW=2, _FIRST_WINDOW=8))
    return stack


def check(ranks, case, settings, start=None, spread="even"):
    """Collective. The engine must give the plain CLOPE's labels, profit and moves."""
    rows = job(case.transactions, ranks, spread)
    own_start = None if start is None else np.array(start)[rows.first :][: len(rows.own)]
    clustering = replicas.cluster(rows, settings, start=own_start)
    expected = ranks.broadcast_object(
        clope(case.rows, settings, case.item_columns, start) if ranks.is_root else None
    )
    labels = np.concatenate(ranks.allgather(clustering.labels)).tolist()
    assert (labels, clustering.profit, [record.moves for record in clustering.passes]) == expected
    return clustering
