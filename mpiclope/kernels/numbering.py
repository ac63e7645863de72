"""Finds where each cluster first appears, which gives it its label."""

import numpy as np

from mpiclope.core.jit import lean_kernel


@lean_kernel
def note_first_rows(labels: np.ndarray, first_row: int, first_rows: np.ndarray) -> None:
    """Lowers each label's element of `first_rows` to the first of these rows that has it."""
    for t in range(len(labels)):
        if labels[t] >= 0 and first_row + t < first_rows[np.uint32(labels[t])]:
            first_rows[labels[t]] = first_row + t
