"""What must be known of a whole table before its items have numbers, though each rank has only its blocks."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np

from mpiclope.core.mpi import Ranks
from mpiclope.data.arrays import starts_of
from mpiclope.data.columns import Column, Table
from mpiclope.readers.parallel.holding import united
from mpiclope.readers.parallel.threads import in_threads
from mpiclope.readers.stacking import stack_columns

SAMPLE_RUNS, RUN_ROWS = 100, 1000  # consecutive rows show the repeats of a sorted column
FEW_VALUES = 200
_CELLS_AT_ONCE = 1 << 20
_WEIGHT_BITS = 24
_SIGN = np.uint64(1 << 63)


class JobTable:
    """Each rank has at least one block, perhaps empty. Methods are collective, and agree on all ranks."""

    def __init__(self, ranks: Ranks, blocks: Sequence[Table]) -> None:
        self.ranks, self.blocks = ranks, blocks
        counts = ranks.allgather(sum(map(len, blocks)))
        self.n_rows = sum(counts)
        self.firsts = (sum(counts[: ranks.rank]) + starts_of(np.array(list(map(len, blocks))))[:-1]).tolist()

    def parts(self, at: int) -> Iterator[Column]:
        """Local. This rank's blocks of a column."""
        for block in self.blocks:
            yield block.columns[at]
            self.ranks.memory.trim()

    def samples(self, positions: Sequence[int]) -> Iterator[Column]:
        """These columns in runs of rows from all through the table, or whole if it is small.

        Values are distinct, and in order of appearance if they are many. If they are few, those that only
        other rows hold are added, so that a threshold on their number is exact.
        """
        places = np.arange(min(self.n_rows, SAMPLE_RUNS * RUN_ROWS))
        places += places // RUN_ROWS * (self.n_rows - len(places)) // (SAMPLE_RUNS - 1)
        bounds = np.searchsorted(places, [*self.firsts, self.firsts[-1] + len(self.blocks[-1])])
        rows = [
            places[low:high] - first
            for low, high, first in zip(bounds, bounds[1:], self.firsts, strict=False)
        ]
        step = max(_CELLS_AT_ONCE // max(len(places), 1), 1)
        for batch in (positions[at : at + step] for at in range(0, len(positions), step)):
            own = [stack_columns(list(map(_taken, self.parts(at), rows))) for at in batch]
            for at, parts in zip(batch, zip(*self.ranks.allgather(own), strict=True), strict=True):
                sample = stack_columns([part for part in parts if len(part)] or parts[:1])
                sample = sample.in_order() if len(sample.values) > FEW_VALUES else sample.deduplicated()
                is_partial = len(sample) < self.n_rows and len(sample.values) <= FEW_VALUES
                yield self._with_rare_values(at, sample) if is_partial else sample

    def ordered(
        self,
        positions: Sequence[int],
        numbers_of: Callable[[int, Column], np.ndarray],
        weights: list[np.ndarray],
        threads: int,
    ) -> Iterator["OrderedNumbers"]:
        """These columns' numbers. `weights` are by block, if the rows have any."""
        counts = whole_weights(self.ranks, weights) if weights and positions else [None] * len(self.blocks)
        tasks = ((at, *pair) for at in positions for pair in zip(self.parts(at), counts, strict=True))
        blocks = in_threads(lambda task: sorted_numbers(numbers_of(*task[:2]), task[2]), tasks, threads)
        return (OrderedNumbers(self.ranks, islice(blocks, len(counts))) for _ in positions)

    def counts(
        self, parts: Iterable[Column], texts_of: Callable[[Column], list[str]], n_rows: int | None = None
    ) -> Counter[str]:
        """How many cells of a column's blocks have each text, perhaps only in the first rows."""
        own: Counter[str] = Counter()
        for cells, first in zip(parts, self.firsts, strict=True):
            codes = cells.codes if n_rows is None else cells.codes[: max(n_rows - first, 0)]
            counts = np.bincount(codes[codes >= 0], minlength=len(cells.values)).tolist()
            for text, count in zip(texts_of(cells), counts, strict=True):
                own[text] += count
        gathered = self.ranks.gather(own)
        return self.ranks.from_root(lambda: sum(gathered, Counter()))

    def _with_rare_values(self, at: int, sample: Column) -> Column:
        own = chain.from_iterable(part.deduplicated().texts() for part in self.parts(at))
        sampled = set(sample.texts())
        rare = [
            text for text in united(self.ranks, islice(_distinct(own), 2 * FEW_VALUES)) if text not in sampled
        ]
        return stack_columns([sample, Column.of_texts("", rare[:FEW_VALUES])]) if rare else sample


def _distinct(texts: Iterable[str]) -> Iterator[str]:
    seen = set()
    for text in texts:
        if text not in seen:
            seen.add(text)
            yield text


def _taken(column: Column, rows: np.ndarray) -> Column:
    return column if len(rows) == len(column) else column.take(rows)


def whole_weights(ranks: Ranks, weights: list[np.ndarray]) -> list[np.ndarray]:
    """Collective. The blocks' weights as integers, which add up alike in any order. Whole ones stay."""
    own = [(block.max(initial=0), bool((block % 1).any())) for block in weights]
    largest, has_fractions = map(max, zip(*chain.from_iterable(ranks.allgather(own)), strict=True))
    scale = 2**_WEIGHT_BITS / largest if has_fractions or largest > 2**_WEIGHT_BITS else 1
    return [ranks.memory.keep(np.ceil(block * scale).astype(np.int64)) for block in weights]


def sorted_numbers(numbers: np.ndarray, weights: np.ndarray | None) -> list[np.ndarray]:
    """A block's finite numbers in order. With weights, also the weight that lies below each place."""
    counts = np.isfinite(numbers) & (True if weights is None else weights > 0)
    numbers = numbers[counts] + 0.0  # which makes -0.0 plain
    below = [] if weights is None else [starts_of(weights[counts][np.argsort(numbers)])]
    numbers.sort()
    return [numbers, *below]


class OrderedNumbers:
    """A column's numbers on all ranks, as if sorted, and with each repeated by its weight."""

    def __init__(self, ranks: Ranks, blocks: Iterable[list[np.ndarray]]) -> None:
        """Collective. The blocks are from `sorted_numbers`."""
        self._ranks, self._blocks = ranks, [list(map(ranks.memory.keep, block)) for block in blocks]
        self.count = int(self.count_up_to(np.array([np.inf]))[0])

    def count_up_to(self, limits: np.ndarray) -> np.ndarray:
        """Collective."""
        counts = np.zeros(len(limits), np.int64)
        for numbers, *below in self._blocks:
            places = numbers.searchsorted(limits, "right")
            counts += below[0][places] if below else places
        self._ranks.allreduce(counts)
        self._ranks.memory.trim()
        return counts

    def at(self, places: np.ndarray) -> np.ndarray:
        """Collective. The numbers at these places, found a bit at a time from the highest."""
        if self._ranks.size == len(self._blocks) == 1:
            numbers, *below = self._blocks[0]
            return numbers[below[0].searchsorted(places, "right") - 1 if below else places]
        keys = np.zeros(len(places), np.uint64)
        for bit in (np.uint64(1 << shift) for shift in reversed(range(64))):
            keys[self.count_up_to(_floats((keys | bit) - np.uint64(1))) <= places] |= bit
        return _floats(keys) + 0.0


def _floats(keys: np.ndarray) -> np.ndarray:
    """The floats that are in the order of these unsigned integers."""
    return np.where(keys >= _SIGN, keys ^ _SIGN, ~keys).view(np.float64)
