"""Keeps a rank's cells within its memory until the items have numbers, and then its rows."""

import ctypes
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from mpiclope.core.memory import Memory
from mpiclope.core.mpi import Ranks
from mpiclope.data.arrays import code_type, starts_of, text_array, text_buffers, to_arrow, to_numpy
from mpiclope.data.columns import Column, Measure, Parsed, Table, Tally
from mpiclope.data.dataset import Dataset, InputDescription
from mpiclope.data.packed import PackedTable
from mpiclope.data.transactions import Transactions, kept_starts
from mpiclope.readers.limits import MAX_LATE_COLUMNS, check_limit
from mpiclope.readers.stacking import stack_columns

T = TypeVar("T")

BLOCK_BYTES = 8 << 20  # chunks are stacked up to this, as each column of a block costs 1 kB of objects
_FEW_BYTES = 1 << 12


def held(memory: Memory, chunks: Iterable[Parsed]) -> list[Parsed]:
    """The chunks, stacked into blocks."""
    blocks, waiting, size = [], list[Parsed](), 0
    for chunk in chunks:
        if waiting and (size >= BLOCK_BYTES or _names_of(chunk) != _names_of(waiting[0])):
            blocks.append(kept_block(memory, stacked(waiting)))
            waiting, size = [], 0
        waiting.append(chunk)
        size += sum(column.codes.nbytes + column.values.nbytes for column in _columns_of(chunk))
    return [*blocks, kept_block(memory, stacked(waiting))] if waiting else blocks


def stacked(parts: Sequence[Any]) -> Any:
    """Tables, or baskets, with the same columns."""
    if len(parts) == 1:
        return parts[0]
    first, tally = parts[0], sum((part.tally for part in parts), Tally())
    if isinstance(first, Table):
        columns = zip(*(part.columns for part in parts), strict=True)
        return Table(list(map(stack_columns, columns)), first.named, tally)
    starts = starts_of(np.concatenate([np.diff(part.starts) for part in parts]))
    cells, beside = stack_columns([part.cells for part in parts]), stacked([part.beside for part in parts])
    described = dict(ChainMap(*(part.descriptions for part in parts)))
    return replace(first, starts=starts, cells=cells, beside=beside, tally=tally, descriptions=described)


def with_all_columns(ranks: Ranks, blocks: list[Table], model: Table) -> list[Table]:
    """Collective. A key of JSON Lines may first come in any chunk. The other blocks get it too, empty."""
    width = len(model.columns)
    if not (late := united(ranks, (column.name for block in blocks for column in block.columns[width:]))):
        return blocks
    ranks.together(lambda: check_limit(len(late), MAX_LATE_COLUMNS, "keys that its first rows lack"))
    for block in blocks:
        own = {column.name: column for column in block.columns[width:]}
        blank = kept(ranks.memory, Column.filled_with("", "", len(block)))
        block.columns[width:] = [own.get(name, replace(blank, name=name)) for name in late]
    return blocks


def _names_of(parsed: Parsed) -> list[str]:
    return parsed.names if isinstance(parsed, Table) else []


def _columns_of(parsed: Parsed) -> list[Column]:
    return parsed.columns if isinstance(parsed, Table) else [parsed.cells, *parsed.beside.columns]


def kept_block(memory: Memory, block: Any, earlier: Any = None) -> Any:
    """What it shares with an `earlier` form of it is kept already."""
    shared = set() if earlier is None else set(map(id, _columns_of(earlier)))
    columns = [column if id(column) in shared else kept(memory, column) for column in _columns_of(block)]
    if isinstance(block, Table):
        return replace(block, columns=columns)
    starts = memory.keep(block.starts) if earlier is None else block.starts
    return replace(block, starts=starts, cells=columns[0], beside=replace(block.beside, columns=columns[1:]))


def kept(memory: Memory, column: Column) -> Column:
    values = column.values
    if values.nbytes > _FEW_BYTES and column.is_text:
        values = _as_texts(*map(memory.keep, text_buffers(values)))
    elif values.nbytes > _FEW_BYTES:
        values = to_arrow(memory.keep(to_numpy(values)))
    codes = memory.keep(column.codes)
    is_same = codes is column.codes and values is column.values
    return column if is_same else replace(column, codes=codes, values=values)


def drained(memory: Memory, parts: list[T]) -> Iterator[T]:
    """Empties the list from its start, so that each part is freed once it is used."""
    parts.reverse()
    while parts:
        yield parts.pop()
        memory.trim()
        if len(parts) > 1:
            release_memory()


def release_memory() -> None:
    """Gives freed memory back to the system. Arrow and glibc would keep it, which adds to the peak."""
    pa.default_memory_pool().release_unused()
    with suppress(AttributeError):  # only glibc has it
        ctypes.CDLL(None).malloc_trim(0)


def kept_rows(memory: Memory, part: Dataset) -> Dataset:
    """A block of numbered rows, to wait for `joined`."""
    rows = part.transactions
    if isinstance(rows, Transactions):
        rows = replace(rows, starts=memory.keep(rows.starts), items=memory.keep(rows.items))
    else:
        rows = replace(rows, words=memory.keep(rows.words), lengths=memory.keep(rows.lengths))

    def keep(beside: Any) -> Any:
        if isinstance(beside, Measure):
            return Measure(beside.name, memory.keep(beside.numbers))
        return (
            beside
            if beside is None
            else kept(memory, beside)
            if isinstance(beside, Column)
            else memory.keep(beside)
        )

    singles = {name: keep(getattr(part, name)) for name in ("truth", "unseen", "row_weights")}
    lists: dict[str, Any] = {
        name: list(map(keep, getattr(part, name))) for name in ("identifiers", "profiles")
    }
    return replace(part, transactions=rows, **singles, **lists)


def joined(ranks: Ranks, parts: list[Dataset]) -> Dataset:
    """Collective. This rank's blocks as one, with the same classes on every rank. It empties `parts`."""
    memory, first = ranks.memory, parts[0]
    if ranks.size == len(parts) == 1:
        return parts.pop()

    def join(each: Sequence[Any]) -> Any:
        if isinstance(each[0], Measure):
            return Measure(each[0].name, join([measure.numbers for measure in each]))
        if isinstance(each[0], Column):
            return joined_classes(ranks, each)
        return None if each[0] is None else joined_arrays(memory, list(each))

    identifiers = [joined_texts(memory, each) for each in zip(*(p.identifiers for p in parts), strict=True)]
    profiles = list(map(join, zip(*(part.profiles for part in parts), strict=True)))
    singles = {name: join([getattr(p, name) for p in parts]) for name in ("truth", "unseen", "row_weights")}
    rows: list[Any] = [part.transactions for part in parts]
    whole = replace(first, identifiers=identifiers, profiles=profiles, **singles)
    parts.clear()
    if isinstance(shape := rows[0], PackedTable):
        words, lengths = [each.words for each in rows], [each.lengths for each in rows]
        rows.clear()
        arrays = {"words": joined_arrays(memory, words), "lengths": joined_arrays(memory, lengths)}
    else:
        items, lengths = (
            [each.items for each in rows],
            [memory.keep(each.lengths.astype(np.int32)) for each in rows],
        )
        rows.clear()
        arrays = {
            "items": joined_arrays(memory, items),
            "starts": kept_starts(memory, joined_arrays(memory, lengths)),
        }
    return replace(whole, transactions=replace(shape, **arrays))


def joined_points(
    ranks: Ranks, blocks: list[Any], convert: Callable[[Any, int], tuple[np.ndarray, InputDescription]]
) -> tuple[np.ndarray, InputDescription]:
    """Collective. Empties `blocks`. Local `convert` gets each, and the job's number for its first row."""
    memory, values, parts = ranks.memory, [], []
    sizes = list(map(len, blocks))
    firsts = accumulate(sizes, initial=sum(ranks.allgather(sum(sizes))[: ranks.rank]))

    def convert_all() -> None:
        for block, first in zip(drained(memory, blocks), firsts, strict=False):
            points, about = convert(block, first)
            values.append(points if points is block else memory.keep(points))
            truth = None if about.truth is None else kept(memory, about.truth)
            parts.append(
                replace(about, truth=truth, identifiers=[kept(memory, c) for c in about.identifiers])
            )

    ranks.together(convert_all)
    truths = [part.truth for part in parts if part.truth is not None]
    identifiers = [joined_texts(memory, each) for each in zip(*(p.identifiers for p in parts), strict=True)]
    about = replace(
        parts[0], truth=joined_classes(ranks, truths) if truths else None, identifiers=identifiers
    )
    return joined_arrays(memory, values), about


def joined_arrays(memory: Memory, parts: list[np.ndarray]) -> np.ndarray:
    """`np.concatenate`, which empties `parts`."""
    if len(parts) == 1:
        return parts.pop()
    whole, end = memory.empty((sum(map(len, parts)), *parts[0].shape[1:]), parts[0].dtype), 0
    for part in drained(memory, parts):
        whole[end : (end := end + len(part))] = part
    return whole


def joined_texts(memory: Memory, parts: Sequence[Column]) -> Column:
    """Columns of text, end to end, with no search for equal values."""
    if len(parts) == 1:
        return parts[0]
    buffers = [text_buffers(part.values) for part in parts]
    codes = memory.empty(sum(map(len, parts)), np.int32)
    offsets = memory.empty(sum(len(part.values) for part in parts) + 1, np.int64)
    row = value = offsets[0] = 0
    for part, (own, _) in zip(parts, buffers, strict=True):
        codes[row : (row := row + len(part))] = np.where(part.codes < 0, -1, part.codes + np.int32(value))
        offsets[value : value + len(own)] = own - own[0] + offsets[value]
        value += len(part.values)
        memory.trim()
    data = joined_arrays(memory, [data[own[0] :] for own, data in buffers])
    return replace(parts[0], codes=codes, values=_as_texts(offsets, data), distinct=False)


def joined_classes(ranks: Ranks, parts: Sequence[Column]) -> Column:
    """Collective. All ranks get the same values, in the order in which they first appear."""
    texts = [part.values.to_pylist() for part in parts]
    values = united(ranks, (text for own in texts for text in own))
    numbers, kind = {text: number for number, text in enumerate(values)}, code_type(len(values))
    codes, row = ranks.memory.empty(sum(map(len, parts)), kind), 0
    for part, own in zip(parts, texts, strict=True):
        codes[row : (row := row + len(part))] = part.spread(np.array([numbers[t] for t in own], kind), -1)
        ranks.memory.trim()
    return replace(parts[0], codes=codes, values=text_array(values), distinct=True)


def united(ranks: Ranks, own: Iterable[T]) -> list[T]:
    """Collective. The distinct values of all ranks, in order."""
    return united_each(ranks, [own])[0]


def united_each(ranks: Ranks, owns: Iterable[Iterable[T]]) -> list[list[T]]:
    """Collective. `united` for several at once. The root takes in one rank's at a time."""
    wholes = [dict.fromkeys(own) for own in owns]

    def unite(everyones: Iterator[list[dict[T, None]]]) -> None:
        for theirs in everyones:
            for whole, values in zip(wholes, theirs, strict=True):
                whole.update(values)

    ranks.stream_to_root([] if ranks.is_root else [wholes], unite)
    return ranks.broadcast_object(list(map(list, wholes)))


def _as_texts(offsets: np.ndarray, data: np.ndarray) -> pa.Array:
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))
