"""The methods' formulas in plain Python, over lists of sets, and small inputs to try them on."""

import math
from collections import Counter

import numpy as np
from hypothesis import strategies as st

from mpiclope.data.transactions import Transactions

N_ITEMS = 9
baskets = st.lists(
    st.frozensets(st.integers(0, N_ITEMS - 1), min_size=1, max_size=5), min_size=2, max_size=30
)


@st.composite
def labelled_baskets(draw, most=8):
    rows = draw(baskets)
    labels = draw(st.lists(st.integers(0, most), min_size=len(rows), max_size=len(rows)))
    return rows, np.unique(labels, return_inverse=True)[1].astype(np.int32)


def packed(rows, n_items=N_ITEMS, item_columns=None):
    items = np.array([item for row in rows for item in row], np.int32)
    return Transactions(np.cumsum([0, *map(len, rows)]), items, n_items, item_columns)


def planted(rows, groups, columns=20, sharpness=3.0, seed=0):
    """A table drawn from latent classes with four values a column, and each row's class."""
    rng = np.random.default_rng(seed)
    classes = rng.integers(groups, size=rows)
    odds = np.log(rng.dirichlet([1 / sharpness] * 4, (groups, columns)) + 1e-9)
    cells = (odds[classes] + rng.gumbel(size=(rows, columns, 4))).argmax(2) + 4 * np.arange(columns)
    item_columns = np.repeat(np.arange(columns, dtype=np.int32), 4)
    starts = np.arange(rows + 1) * columns
    return Transactions(starts, cells.ravel().astype(np.int32), 4 * columns, item_columns), classes


def clusters(rows, labels):
    return [[row for row, own in zip(rows, labels, strict=True) if own == n] for n in range(max(labels) + 1)]


def worth(cluster, repulsion):
    if not cluster:
        return 0.0
    return sum(map(len, cluster)) * len(cluster) / len(frozenset().union(*cluster)) ** repulsion


def best_merge(found, repulsion):
    """The most that any merge adds to the total worth."""
    pairs = [(one, other) for n, one in enumerate(found) for other in found[:n]]
    gains = [worth(a + b, repulsion) - worth(a, repulsion) - worth(b, repulsion) for a, b in pairs]
    return max(gains, default=0.0)


def best_split(cluster, repulsion):
    """The most that setting the rows with one item apart adds to the total worth."""
    halves = [
        ([row for row in cluster if item in row], [row for row in cluster if item not in row])
        for item in frozenset().union(*cluster)
    ]
    return max(worth(a, repulsion) + worth(b, repulsion) for a, b in halves) - worth(cluster, repulsion)


def chance(row, rows, parts, block_of, smoothing=0.5):
    """Of a row in the cluster in which each of `rows` has its part. Items that no row has are left out."""
    overall = Counter(item for each in rows for item in each)
    counts = {item: sum(p for p, each in zip(parts, rows, strict=True) if item in each) for item in overall}
    product = 1.0
    for item in set(row) & set(overall):
        rivals = [other for other in overall if block_of[other] == block_of[item]]
        strength = smoothing * len(rivals)
        prior = strength * overall[item] / sum(overall[other] for other in rivals)
        product *= (counts[item] + prior) / (sum(counts[other] for other in rivals) + strength)
    return product


def joint_chances(row, rows, shares, block_of):
    """Of the row and each cluster. `shares[k][t]` is row t's part in cluster k."""
    sizes = np.array([sum(parts) + 1 for parts in shares])
    return sizes / sizes.sum() * [chance(row, rows, parts, block_of) for parts in shares]


def wholly(labels):
    return [[float(own == n) for own in labels] for n in range(max(labels) + 1)]


def bits_saved(row, rows, shares, block_of):
    alone = chance(row, rows, [1] * len(rows), block_of)
    return math.log2(joint_chances(row, rows, shares, block_of).sum() / alone)
