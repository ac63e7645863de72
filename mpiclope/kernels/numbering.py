"""Turns the ages that name clusters into labels."""

import numpy as np

from mpiclope.core.jit import lean_kernel
from mpiclope.kernels.bits import hashed


def by_first_appearance(names: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Labels 0..K-1 for int32 `names`, of which at most `most` differ, and each label's name. -1 stays."""
    labels, distinct = np.empty(len(names), np.int32), np.empty(most, np.int32)
    return labels, distinct[: _number(names, np.full(4 * most + 1, -1, np.int32), labels, distinct)]


def by_age(ages: np.ndarray, most: int) -> np.ndarray:
    """Labels 0..K-1 from the lowest age on."""
    labels, distinct = by_first_appearance(ages, most)
    seniority = np.full(len(distinct) + 1, -1, np.int32)
    seniority[np.argsort(distinct)] = np.arange(len(distinct))
    return seniority[labels]


@lean_kernel
def note_first_rows(labels: np.ndarray, first_row: int, first_rows: np.ndarray) -> None:
    """Lowers each label's element of `first_rows` to the first of these rows that has it."""
    for t in range(len(labels)):
        if labels[t] >= 0 and first_row + t < first_rows[np.uint32(labels[t])]:
            first_rows[labels[t]] = first_row + t


@lean_kernel
def _number(names: np.ndarray, table: np.ndarray, labels: np.ndarray, distinct: np.ndarray) -> int:
    """`table` is a hash table of the labels given so far. np.unique would have to sort all the rows."""
    count = 0
    for t in range(len(names)):
        name, label = names[t], -1
        if name >= 0:
            place = hashed(name, len(table))
            while table[place] >= 0 and distinct[table[place]] != name:
                place = place + 1 if place + 1 < len(table) else 0
            if table[place] < 0:
                table[place], distinct[count] = count, name
                count += 1
            label = table[place]
        labels[t] = label
    return count
