"""Tells rows that are equal by chance from copies of one observation. All of it is local.

A held-out row is no test if a copy of it was fitted, and a whole weight stands for copies too. Yet in a
narrow table every row recurs, and how often is all that there is to learn. The rows that are *absent* tell
the two apart: more independent observations would have turned up more different rows.
"""

import numpy as np

from mpiclope.data.arrays import starts_of
from mpiclope.data.likelihood import GRAIN, blocks_of, overall_chances
from mpiclope.data.quality import FEWEST_ROWS
from mpiclope.data.transactions import Transactions
from mpiclope.kernels.mixture.coding import row_sums
from mpiclope.methods.membership import MOST_CLUSTERS

_PARTS = 60  # a row is an observation for each such part of the input that it fills: ten parts a fold
_MOST_PASTED = 20  # the separate places in which copying may have put one observation
_LEAST_LOG = -100  # of a chance, so that it does not round to 0


def row_hashes(rows: Transactions, groups: np.ndarray | None = None) -> np.ndarray:
    """Equal rows have equal ones, in any order of their items. Items of one of the `groups` are alike."""
    groups = np.arange(rows.n_items) if groups is None else groups
    numbers = np.random.default_rng(0).integers(-(2**62), 2**62, groups.max() + 1)
    return row_sums(rows.starts, rows.items, numbers[groups])


def observations(rows: Transactions, order: np.ndarray) -> np.ndarray:
    """The shuffled `order` of the rows, less the copies that are no observations of their own."""
    _, firsts, kinds, counts = np.unique(
        row_hashes(rows), return_index=True, return_inverse=True, return_counts=True
    )
    if len(counts) == len(rows):
        return order
    chances, shuffled = _chances(rows, firsts), kinds[order]
    n_observations = _draws_to_find(chances, _most_observations(kinds, shuffled, chances))
    earlier = np.empty(len(rows), np.int64)  # the copies that come before each row
    earlier[np.argsort(shuffled, kind="stable")] = np.arange(len(rows)) - starts_of(counts)[:-1].repeat(
        counts
    )
    # Each different row is one observation. The others are dealt out as seats are to parties (D'Hondt), by a
    # row's count times its chance to turn up at all.
    votes = counts * -np.expm1(-n_observations * chances)
    claims = np.divide(votes[shuffled], earlier, out=np.full(len(rows), np.inf), where=earlier > 0)
    is_kept = earlier < _fewest_observations(kinds, counts)[shuffled]
    is_kept[np.argsort(-claims, kind="stable")[: max(n_observations, 2)]] = True  # one to fit, one to test
    return order[is_kept]


def _fewest_observations(kinds: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """For each different row. These make a group of a row that is very common, though it resembles no other.

    A weight leaves its copies side by side, so a row that turns up all over the input was seen many times.
    That counts only where each different row could have a cluster: more are likelier a resampled survey.
    """
    by_share = _PARTS * counts // len(kinds) * (counts >= FEWEST_ROWS)
    if len(counts) > MOST_CLUSTERS:
        return by_share
    return np.maximum(by_share, np.bincount(kinds[_run_starts(kinds)]) // _MOST_PASTED)


def _chances(rows: Transactions, some: np.ndarray) -> np.ndarray:
    """The chances of some rows in one cluster, times the share of rows with their missing cells and size."""
    blocks = blocks_of(rows.n_items, rows.item_columns)
    frequencies = np.maximum(np.bincount(rows.items, minlength=rows.n_items), GRAIN)
    logs = row_sums(rows.starts, rows.items, np.log(overall_chances(frequencies, blocks)))[some]
    sizes = row_sums(rows.starts, rows.items, (blocks == 0).astype(np.int64))[some]
    log_factorials = np.log(np.arange(sizes.max() + 1).clip(1)).cumsum()  # picks may come in any order
    _, shapes, n_alike = np.unique(row_hashes(rows, blocks), return_inverse=True, return_counts=True)
    return np.exp(np.maximum(logs + log_factorials[sizes], _LEAST_LOG)) * n_alike[shapes[some]] / len(rows)


def _draws_to_find(chances: np.ndarray, most: int, n_spared: float = 0) -> int:
    """The likeliest number of independent draws, up to `most`, that turn up just the rows of these chances.

    At that number, the rows' expected counts, given that each is there, add up to it. With `n_spared`, they
    must exceed it by so many, which gives a low estimate.
    """
    low, high = len(chances), most
    while low < high:
        n = (low + high + 1) // 2
        expected = (n * chances / -np.expm1(-n * chances)).sum()
        low, high = (n, high) if expected - n_spared > n - 0.5 else (low, n - 1)
    return low


def _most_observations(kinds: np.ndarray, shuffled: np.ndarray, chances: np.ndarray) -> int:
    """A bound that holds even where no row is absent, from the marks that copying leaves.

    The copies of a weighted row stand together. So do the rows of a sorted input or of a table of counts, but
    those have far too few runs to have turned up so many different rows.
    """
    n_rows, n_kinds, runs = len(kinds), len(chances), _run_lengths(kinds)
    is_sorted = 2 * (len(runs) - n_kinds) < _draws_to_find(chances, n_rows, n_spared=1) - n_kinds
    copies = 1 if is_sorted else (runs**2).sum() / (_run_lengths(shuffled) ** 2).sum()
    # A few round counts have a common divisor too, so a small input keeps its evidence.
    copies = max(copies, np.gcd.reduce(np.bincount(kinds)))
    return min(max(int(n_rows / copies), _PARTS * FEWEST_ROWS), n_rows)


def _run_starts(kinds: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(kinds, prepend=-1))


def _run_lengths(kinds: np.ndarray) -> np.ndarray:
    return np.diff(_run_starts(kinds), append=len(kinds))
