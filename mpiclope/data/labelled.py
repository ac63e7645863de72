"""What is stored of each row, a block of rows at a time. Files are written from a stream of such blocks."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mpiclope.core.memory import Memory
from mpiclope.data.columns import Column
from mpiclope.data.dataset import InputDescription


class Compared(NamedTuple):
    """The cells that clusters are compared by, in some rows. Categories are their codes."""

    classes: np.ndarray | None = None  # of the input's `truth`
    profiles: Sequence[np.ndarray] = ()
    row_weights: np.ndarray | None = None


class LabelledRows(NamedTuple):
    labels: np.ndarray  # int32
    identifiers: Sequence[Column] = ()
    compared: Compared | None = None
    extras: Mapping[str, np.ndarray | Column] | None = None  # more columns for the labels file


def name_column(labels: np.ndarray, names: pa.Array | None) -> dict[str, np.ndarray | Column]:
    """The extra that gives each row the name of its cluster, if there are names."""
    return {} if names is None else {"cluster_name": Column("", labels, names, distinct=False)}


def labelled_blocks(memory: Memory, labels: np.ndarray, about: InputDescription) -> Iterator[LabelledRows]:
    """This rank's rows. With no rows, it gives one empty block."""
    for block in memory.slices(len(labels)):
        yield LabelledRows(labels[block], *beside(about, block))


def beside(about: InputDescription, block: slice) -> tuple[list[Column], Compared]:
    """What these rows have in the columns that were left out of the clustering."""
    compared = Compared(
        None if about.truth is None else about.truth.codes[block],
        [(each.codes if isinstance(each, Column) else each.numbers)[block] for each in about.profiles],
        None if about.row_weights is None else about.row_weights[block],
    )
    return [column.take(block) for column in about.identifiers], compared
