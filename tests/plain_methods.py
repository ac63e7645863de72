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


def log_likelihood(cluster, n_rows):
    """Of a cluster's rows and their belonging to it, at the Poisson rates that fit them best."""
    size, counts = len(cluster), Counter(item for row in cluster for item in row).values()
    return size * math.log(size / n_rows) + sum(n * math.log(n / size) - n for n in counts)


def model(rows, shares):
    """Each cluster's share of the rows and its items' rates. `shares[k][t]` is row t's part in cluster k."""
    overall = {item: n / len(rows) for item, n in Counter(item for row in rows for item in row).items()}
    fitted = []
    for parts in shares:
        size = sum(parts)
        counts = {item: sum(p for p, row in zip(parts, rows, strict=True) if item in row) for item in overall}
        prior = math.sqrt(size) + sum(min(n, 1) for n in counts.values()) / sum(overall.values())
        rates = {item: (counts[item] + prior * overall[item]) / (size + prior) for item in overall}
        fitted.append((size / len(rows), rates))
    return fitted, overall


def log_chance(row, rates, binary=()):
    """Items are Poisson, but for the `binary` ones."""
    return sum(
        math.log(max(rate if item in row else 1 - rate, 2**-20))
        if item in binary
        else (item in row) * math.log(rate) - rate
        for item, rate in rates.items()
    )


def multinomial(row, rates):
    return math.prod(rates[item] / sum(rates.values()) for item in row if item in rates)


def wholly(labels):
    return [[float(own == n) for own in labels] for n in range(max(labels) + 1)]


def bits_saved(rows, labels, new_row):
    fitted, overall = model(rows, wholly(labels))
    likelihood = sum(share * multinomial(new_row, rates) for share, rates in fitted)
    return math.log2(likelihood / multinomial(new_row, overall))
