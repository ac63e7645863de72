"""What is stored of each row, a block of rows at a time. Files are written from a stream of such blocks."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mpiclope.core.memory import Memory
from mpiclope.data.columns import Column
from mpiclope.data.dataset import InputDescription


class LabelledRows(NamedTuple):
    labels: np.ndarray  # int32
    identifiers: Sequence[Column] = ()
    classes: np.ndarray | None = None  # the codes of the input's `truth`
    extras: Mapping[str, np.ndarray] | None = None  # more columns for the labels file


def labelled_blocks(memory: Memory, labels: np.ndarray, about: InputDescription) -> Iterator[LabelledRows]:
    """This rank's rows. With no rows, it gives one empty block."""
    for block in memory.slices(len(labels)):
        yield LabelledRows(labels[block], *beside(about, block))


def beside(about: InputDescription, block: slice) -> tuple[list[Column], np.ndarray | None]:
    """The identifiers and the classes of these rows."""
    classes = None if about.truth is None else about.truth.codes[block]
    return [column.take(block) for column in about.identifiers], classes
