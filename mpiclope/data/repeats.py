"""Columns of a table that say much the same. Each has a vote, so together they outvote the rest."""

import numpy as np

from mpiclope.core.text import counted, listed
from mpiclope.data.codebook import ITEM_ROLES, Codebook
from mpiclope.data.packed import Rows
from mpiclope.data.rows import JobRows
from mpiclope.data.transactions import Transactions

SAMPLE_ROWS = 2000
WIDEST = 200  # columns; among more, a few that agree decide little
_ROWS_A_VALUE = 20  # with fewer, a sample cannot tell whether two columns agree
_MOST_ITEMS = 1500  # the work grows with their square
_MOST_NAMED = 4
_SHARED = 0.5  # of the information in a pair of columns, on average; a judgement


def repeated_columns(rows: JobRows[Rows], codebook: Codebook) -> list[list[str]]:
    """Collective. It looks at a sample, which does not depend on how the rows are spread."""
    if codebook.row_columns is None or sum(field.role in ITEM_ROLES for field in codebook.fields) > WIDEST:
        return []
    _, sample = rows.sample(SAMPLE_ROWS, np.random.default_rng(0))
    return [[codebook.fields[column].name for column in group] for group in _groups(sample)]


def _groups(sample: Transactions) -> list[list[int]]:
    """Columns that are linked by repeating pairs. If all are linked, there is no rest to outvote."""
    assert sample.item_columns is not None
    seen = np.unique(sample.items)
    widths = np.bincount(sample.item_columns[seen])
    narrow_first = np.argsort(widths, kind="stable")
    columns = narrow_first[np.cumsum(widths[narrow_first]) <= _MOST_ITEMS]
    columns = np.sort(columns[(widths[columns] > 1) & (widths[columns] * _ROWS_A_VALUE <= len(sample))])
    if len(columns) < 2:
        return []
    items = seen[np.isin(sample.item_columns[seen], columns)]
    items = items[np.argsort(sample.item_columns[items], kind="stable")]
    is_linked = _shared_information(_pair_counts(sample, items), widths[columns]) >= _SHARED
    is_linked |= np.eye(len(columns), dtype=bool)
    for middle in range(len(columns)):
        is_linked |= is_linked[:, [middle]] & is_linked[middle]
    groups = [columns[row].tolist() for first, row in enumerate(is_linked) if row.argmax() == first]
    return [group for group in groups if 1 < len(group) < np.count_nonzero(widths > 1)]


def repeats_sentence(groups: list[list[str]]) -> str:
    named = "; also ".join(listed(group, 8) for group in sorted(groups, key=len, reverse=True)[:_MOST_NAMED])
    more = f"; and {counted(len(groups) - _MOST_NAMED, 'more set')}" * (len(groups) > _MOST_NAMED)
    advice = "Fit with --ignore to leave some out."
    return f"Some columns largely repeat each other, and so outvote the rest: {named}{more}. {advice}"


def _pair_counts(sample: Transactions, items: np.ndarray) -> np.ndarray:
    """[items, items]: the rows that have both. Whole numbers this small are exact in float32."""
    places = np.full(sample.n_items, len(items))
    places[items] = np.arange(len(items))
    has = np.zeros((len(sample), len(items) + 1), np.float32)
    has[np.repeat(np.arange(len(sample)), sample.lengths), places[sample.items]] = 1
    return (has.T @ has)[:-1, :-1].astype(float)


def _shared_information(counts: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """[columns, columns]: mutual information over the mean entropy, in the rows that have both columns."""
    firsts = np.cumsum(widths) - widths

    def xlogx(numbers: np.ndarray) -> np.ndarray:
        return numbers * np.log(np.maximum(numbers, 1))

    margins = np.add.reduceat(counts, firsts, axis=1)
    rows = np.add.reduceat(margins, firsts)
    own = xlogx(rows) - np.add.reduceat(xlogx(margins), firsts)
    joint = xlogx(rows) - np.add.reduceat(np.add.reduceat(xlogx(counts), firsts, axis=1), firsts)
    by_chance = np.outer(widths - 1, widths - 1) / 2
    # Rows that lack one of the two count against the pair, as neither repeats the other there.
    return (own + own.T - joint - by_chance) / np.maximum(np.add.outer(own.diagonal(), own.diagonal()) / 2, 1)
