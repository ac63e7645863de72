"""Gives each rank its chunks of an input. Whatever the ranks, the fault that is reported is the first."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, cycle, islice
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from mpiclope.core.errors import InputError, Stop
from mpiclope.core.mpi import Ranks
from mpiclope.data.columns import Table
from mpiclope.readers.opened import Opened, Piece
from mpiclope.readers.parallel.holding import held, with_all_columns
from mpiclope.readers.parallel.shelves import Shelved, sorted_out
from mpiclope.readers.parallel.threads import count_threads, in_threads

T = TypeVar("T")
R = TypeVar("R")

_MOST_DEALT = 8  # chunks that the root holds at once; it cannot read fast enough to keep more ranks busy


class Chunked(NamedTuple, Generic[T]):
    pieces: list[Piece]  # the root's alone, unless they are shared
    parse: Callable[[Any], T]
    is_shared: bool  # whether every rank can read every piece
    empty: T  # a parsed chunk with no rows
    without_rows: str = ""  # what to say if the input has none, unless it may


def row_ranges(n_rows: int, step: int, read: Callable[[slice], Any]) -> list[Piece]:
    """The pieces of an input of which `read` can give any range of rows."""
    ranges = (slice(first, min(first + step, n_rows)) for first in range(0, max(n_rows, 1), step))
    return [Piece(rows.stop - rows.start, partial(map, read, [rows]), True) for rows in ranges]


def opened_in_shares(
    ranks: Ranks, own: dict[int, Opened], n_files: int, open_file: Callable[[int], Opened], is_shared: bool
) -> dict[int, Opened]:
    """Collective. The files by their number, without samples. `own` has the first, on the root."""

    def open_others() -> None:
        size = ranks.size if is_shared else 1
        own.update({at: open_file(at) for at in range(1, n_files) if at * size // n_files == ranks.rank})

    patiently(ranks, open_others)
    brief = {
        at: each._replace(sample=Table([], False), pieces=each.pieces if is_shared else [])
        for at, each in own.items()
    }
    return {at: each for part in ranks.allgather(brief) for at, each in part.items()} | own


def read_blocks(ranks: Ranks, whole: Chunked[Any]) -> list[Any]:
    """Collective. This rank's run of the rows, in at least one block, and within its memory."""
    blocks: list[Any] = read_run(ranks, whole, partial(held, ranks.memory))
    if not any(ranks.allgather(any(len(block) or +block.tally for block in blocks))):
        ranks.refuse(whole.without_rows)
    blocks = blocks or [whole.empty]
    return with_all_columns(ranks, blocks, whole.empty) if isinstance(whole.empty, Table) else blocks


def read_run(ranks: Ranks, whole: Chunked[T], consume: Callable[[Iterator[T]], R]) -> R:
    """Collective. Runs local `consume` on this rank's parsed chunks. Ranks have runs of them, in order."""
    sizes = np.array([piece.size + 1 for piece in whole.pieces])
    has_giant = any(
        3 * (piece.size + 1) > 2 * sizes.sum() and not piece.is_one_chunk for piece in whole.pieces
    )
    if ranks.size == 1 or (whole.is_shared and not has_giant):
        owners = (np.cumsum(sizes) - (sizes + 1) // 2) * ranks.size // (sizes.sum() + 1)
        own = [piece for piece, owner in zip(whole.pieces, owners, strict=True) if owner == ranks.rank]
        chunks = _parsed(ranks, whole, own)
    else:  # how many chunks there are, and so whose they are, is known only at the end
        shelved, total = [], 0
        for part, counts in _rounds(ranks, _dealt(ranks, whole)):
            shelved += [{total + sum(counts[: ranks.rank]): Shelved(ranks.memory, chunk)} for chunk in part]
            total += sum(counts)
        turns = range(max(ranks.allgather(len(shelved))))
        chunks = chain.from_iterable(
            sorted_out(ranks, (shelved.pop() if shelved else {} for _ in turns), total)
        )
    return patiently(ranks, lambda: consume(chunks))


def read_in_rounds(ranks: Ranks, whole: Chunked[T]) -> Iterator[list[T]]:
    """Collective. This rank's parsed chunk of each round, if it has one. A round is in rank order."""
    if ranks.size == 1 or (whole.is_shared and all(piece.is_one_chunk for piece in whole.pieces)):
        own = _parsed(ranks, whole, whole.pieces[ranks.rank :: ranks.size])
        parts = iter(lambda: ranks.together(lambda: list(islice(own, 1))), None)
    else:
        parts = _dealt(ranks, whole)
    return (part for part, _ in _rounds(ranks, parts))


def patiently(ranks: Ranks, work: Callable[[], R]) -> R:
    """`Ranks.together`, where the ranks that finish first leave their cores to the others."""

    def work_then_sleep() -> R:
        try:
            result = work()
        except Stop:
            ranks.sleep_for_all()
            raise
        ranks.sleep_for_all()
        return result

    return ranks.together(work_then_sleep)


@contextmanager
def on_all_alike(ranks: Ranks) -> Iterator[None]:
    """Goes round local work that all ranks do on equal values, so that all fail or none does."""
    try:
        yield
    except InputError as error:
        ranks.refuse(str(error))


def _rounds(ranks: Ranks, parts: Iterator[list[T]]) -> Iterator[tuple[list[T], list[int]]]:
    """With how many chunks each rank has, until none has any."""
    while any(counts := ranks.allgather(len(part := next(parts)))):
        yield part, counts


def _parsed(ranks: Ranks, whole: Chunked[T], pieces: list[Piece]) -> Iterator[T]:
    return in_threads(partial(_parse, whole), _chunks(pieces), count_threads(ranks))


def _dealt(ranks: Ranks, whole: Chunked[T]) -> Iterator[list[T]]:
    """The root reads, and the ranks take turns to parse."""
    chunks = _chunks(whole.pieces if ranks.is_root else [])
    for first in cycle(range(0, ranks.size, _MOST_DEALT)):
        takers = range(first, min(first + _MOST_DEALT, ranks.size))
        hand = ranks.scatter([list(islice(chunks, int(rank in takers))) for rank in range(ranks.size)])
        yield patiently(ranks, partial(list, map(partial(_parse, whole), hand)))


def _chunks(pieces: Iterable[Piece]) -> Iterator[Any]:
    """A failure to read takes the place of its chunk, so that it does not overtake one in parsing."""
    try:
        for piece in pieces:
            yield from piece.chunks()
    except Stop as stop:
        yield stop


def _parse(whole: Chunked[T], chunk: Any) -> T:
    if isinstance(chunk, Stop):
        raise chunk
    return whole.parse(chunk)
