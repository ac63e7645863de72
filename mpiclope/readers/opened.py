"""An input that has been looked at, and not yet read."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from mpiclope.data.columns import Parsed
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.streams import TextChunk


class Piece(NamedTuple):
    """Consecutive rows that can be read without the others. How an input is cut is the same on any ranks."""

    size: int  # in bytes
    chunks: Callable[[], Iterable[Any]]  # reads them, a bounded number at a time
    is_one_chunk: bool = False


class Opened(NamedTuple):
    options: ReadOptions  # with what was guessed; where cells have types, `format` may still be open
    sample: Parsed  # the first rows
    parse: Callable[[Any], Parsed]  # of a chunk
    pieces: list[Piece]
    notes: list[str]  # the first says how the input is written
    is_in_memory: bool = False  # its pieces hold the rows or an open pipe, so they stay on this rank
    omits_columns: bool = False


class TextFormat(NamedTuple):
    """How to read the rest of a text, once its header has been skipped."""

    options: ReadOptions
    parse: Callable[[TextChunk], Parsed]
    notes: list[str]
    separator: str | None  # between fields that may be quoted across lines
    chunk_size: int
    sample_size: int | None = 0  # 0 for the usual; None if the plan needs only the columns' names
    omits_columns: bool = False  # whether a chunk lacks the columns in which it has no value
