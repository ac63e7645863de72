"""Brings together the rows of each key in the long format, wherever in the input they are.

Baskets go to buckets by their key, and are merged there. Then they go to buckets by where their key first
appears, which restores the input's order. A bucket is small, and the rest waits on shelves.
"""

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice, repeat

import numpy as np

from mpiclope.core.mpi import Ranks
from mpiclope.data.arrays import starts_of, text_buffers, to_arrow, to_numpy
from mpiclope.data.columns import Baskets, Column, Table
from mpiclope.readers.parallel.holding import drained, held, stacked, united
from mpiclope.readers.parallel.shelves import Shelved, sorted_out

BUCKET_CELLS = 1 << 20
_MARKS_A_BUCKET = 64
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def merged_across(
    ranks: Ranks, blocks: list[Baskets], n_keys: int, merge: Callable[[Baskets], Baskets]
) -> list:
    """Collective. Empties `blocks`, whose first columns beside are the key. `merge` unites equal keys."""
    if ranks.size == len(blocks) == 1:
        return [merge(blocks.pop())]
    own = [sum(map(len, blocks)), sum(len(block) + len(block.cells) for block in blocks), len(blocks)]
    n_baskets, n_cells, n_blocks = np.array(ranks.allgather(own)).T
    firsts = n_baskets[: ranks.rank].sum() + starts_of(np.array(list(map(len, blocks)), int))
    per_rank = int(n_cells.sum()) // (BUCKET_CELLS * ranks.size) + 1
    n_buckets = per_rank * ranks.size

    def shuffled(parts: Iterable[Baskets], turns: int, bucket_of: Callable) -> Iterator[Baskets]:
        cut = (_cut(ranks, part, bucket_of(part)) for part in parts)
        buckets = sorted_out(ranks, islice(chain(cut, repeat({})), turns), n_buckets)
        return (part.take(np.argsort(_places(part))) for part in map(stacked, buckets))

    placed = map(_with_places, drained(ranks.memory, blocks), firsts)
    by_key = shuffled(placed, n_blocks.max(), lambda part: _hashes(part.beside.columns[:n_keys]) % n_buckets)
    # In a shuffled input all keys appear early. So the buckets are cut where a sample of the cells lies.
    shelf, marks, step = [], [np.empty(0, np.int64)], n_cells.sum() // (_MARKS_A_BUCKET * n_buckets) + 1
    for part in map(merge, by_key):
        ends = part.starts[1:] + np.arange(1, len(part) + 1)
        marks.append(_places(part)[ends.searchsorted(np.arange(1, ends[-1] + 1, step))])
        shelf.append(Shelved(ranks.memory, part))
    sample = np.sort(np.concatenate(ranks.allgather(np.concatenate(marks))))
    cuts = sample[np.arange(1, n_buckets) * len(sample) // n_buckets] if len(sample) else sample
    parts = (shelved.taken() for shelved in drained(ranks.memory, shelf))
    by_place = shuffled(parts, per_rank, lambda part: cuts.searchsorted(_places(part), "right"))
    return held(ranks.memory, (_with_beside(part, part.beside.columns[:-1]) for part in by_place))


def described(ranks: Ranks, blocks: list[Baskets]) -> dict[str, str]:
    """Collective. The first description of each item."""
    return dict(reversed(united(ranks, ChainMap(*(block.descriptions for block in blocks)).items())))


def _with_beside(baskets: Baskets, columns: list[Column]) -> Baskets:
    return replace(baskets, beside=Table(columns, baskets.beside.named))


def _with_places(baskets: Baskets, first: int) -> Baskets:
    """With a last column that numbers the baskets of all ranks."""
    rows = np.arange(len(baskets))
    return _with_beside(baskets, [*baskets.beside.columns, Column("", rows, to_arrow(rows + first), False)])


def _places(baskets: Baskets) -> np.ndarray:
    column = baskets.beside.columns[-1]
    return to_numpy(column.values)[column.codes]


def _hashes(keys: list[Column]) -> np.ndarray:
    """Of each row's texts. They decide only where a basket waits, and never the result."""
    total = np.zeros(len(keys[0]), np.uint64)
    for key in keys:
        offsets, data = text_buffers(key.values)
        padded = np.concatenate((np.zeros(8, np.uint8), data))
        tails = np.ndarray(len(data) + 1, "<u8", padded, strides=(1,))[offsets[1:]]
        tails >>= (8 * np.maximum(8 - np.diff(offsets), 0)).astype(np.uint64)
        sums = np.diff(starts_of(data)[offsets]).astype(np.uint64)
        total = (total + key.spread((tails ^ tails >> np.uint64(29)) + sums, 0)) * _MIXER
    return (total >> np.uint64(33)).astype(np.int64)


def _cut(ranks: Ranks, baskets: Baskets, buckets: np.ndarray) -> dict[int, Shelved]:
    order = np.argsort(buckets, kind="stable")
    used, starts = np.unique(buckets[order], return_index=True)
    rows = np.split(order, starts[1:])
    return {
        bucket: Shelved(ranks.memory, baskets.take(own))
        for bucket, own in zip(used.tolist(), rows, strict=False)
    }
