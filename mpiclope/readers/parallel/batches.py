"""Reads in rounds for a prediction, so that memory does not grow with the input. It is all collective."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Protocol, TypeVar

from mpiclope.core.mpi import Ranks
from mpiclope.data.dataset import Dataset
from mpiclope.readers.parallel.dealing import Chunked, read_in_rounds

T = TypeVar("T")
Batch = TypeVar("Batch", covariant=True)

_BATCH_ROWS = 1 << 16


class Converter(Protocol[Batch]):
    def converted(self, block: Any, first: int) -> Batch:
        """Local. `first` is the job's number for the block's first row."""

    def checked_notes(self, ranks: Ranks) -> list[str]:
        """Collective, once all blocks are done."""


def stream_blocks(ranks: Ranks, whole: Chunked[T]) -> Iterator[T]:
    """This rank's block of each round, perhaps empty."""
    has_rows = False
    for part in read_in_rounds(ranks, whole):
        block: Any = part[0] if part else whole.empty
        has_rows = has_rows or bool(len(block))
        yield block
    if not any(ranks.allgather(has_rows)) and whole.without_rows:
        ranks.refuse(whole.without_rows)


def batches(ranks: Ranks, whole: Chunked[Any], converter: Converter[T]) -> Iterator[tuple[T, list[str]]]:
    """A batch and its notes for each round. Only the last has any.

    That one is held back until the checks have passed, so a small input is refused before any output.
    """
    first, waiting = 0, list[T]()
    for block in stream_blocks(ranks, whole):
        if waiting:
            yield waiting.pop(), []
        counts = ranks.allgather(len(block))
        waiting.append(ranks.together(partial(converter.converted, block, first + sum(counts[: ranks.rank]))))
        first += sum(counts)
    yield waiting.pop(), converter.checked_notes(ranks)


def dataset_batches(ranks: Ranks, whole: Chunked[Any], converter: Converter[Dataset]) -> Iterator[Dataset]:
    return (replace(batch, notes=notes) for batch, notes in batches(ranks, whole, converter))


def in_turns(ranks: Ranks, own: Dataset) -> Iterator[Dataset]:
    """Batches of rows that the ranks hold already."""
    for rank, n_rows in enumerate(ranks.allgather(len(own))):
        for block in ranks.memory.slices(n_rows, _BATCH_ROWS):
            yield own.take(block if rank == ranks.rank else slice(0))
