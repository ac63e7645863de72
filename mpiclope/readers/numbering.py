"""Turns blocks of cells into rows of item numbers, and counts what the summary and the checks need."""

from collections import Counter
from dataclasses import replace
from functools import cached_property

import numpy as np

from mpiclope.core.mpi import Ranks
from mpiclope.core.text import counted, shown
from mpiclope.data.arrays import starts_of
from mpiclope.data.codebook import ITEM_ROLES, Codebook
from mpiclope.data.columns import Baskets, Parsed, Table, Tally
from mpiclope.data.dataset import Dataset
from mpiclope.data.packed import PackedTable, Packing, Rows
from mpiclope.data.transactions import Transactions
from mpiclope.readers.baskets import split_cells
from mpiclope.readers.carried import carried
from mpiclope.readers.guessing.sample import ENOUGH_ROWS
from mpiclope.readers.packing import drop_unseen, pack_baskets
from mpiclope.readers.parallel.threads import in_threads
from mpiclope.readers.plan import ReadingPlan
from mpiclope.readers.spellings import comparable_texts
from mpiclope.readers.values import as_values
from mpiclope.readers.vocabulary import Vocabulary

_ROWS_AT_ONCE = 1 << 15  # so that a table's words stay in the cache
_CELLS_AT_ONCE = 1 << 20
_MOSTLY = {True: 0.5, False: 0.9}  # of a column's cells, and of the items of baskets, whose tail is long


class Numbering:
    """Only `notes` and `check` are collective."""

    def __init__(
        self, plan: ReadingPlan, codebook: Codebook, vocabulary: Vocabulary, is_new: bool, threads: int = 1
    ) -> None:
        """`is_new` says that the codebook was not made from these rows, so that it may lack their items."""
        self.plan, self.codebook, self.tally = plan, codebook, Tally()
        self._vocabulary, self._is_new, self._threads = vocabulary, is_new, threads
        self._filled, self._unseen, self._far = (np.zeros(len(plan.fields) + 1, np.int64) for _ in range(3))

    def valued(self, block: Parsed) -> Parsed:
        block, far = with_values(block, self.plan)
        self._far[: len(far)] += np.array(far, np.int64)
        return block

    def numbered(self, block: Parsed) -> Dataset:
        """Of a block whose cells are values already."""
        rows, unseen = self._of_table(block) if isinstance(block, Table) else self._of_baskets(block)
        self.tally["empty transaction", ", labelled -1"] += int(np.count_nonzero(rows.lengths + unseen == 0))
        table = block if isinstance(block, Table) else block.beside
        fields = (
            self.plan.fields
            if table is block
            else map({f.name: f for f in self.plan.fields}.get, table.names)
        )
        beside = carried(table, list(fields), self.plan.private, self.plan.options)  # type: ignore[arg-type]
        return Dataset(rows, self.codebook, unseen=unseen if self._is_new else None, **beside)

    def notes(self, ranks: Ranks) -> list[str]:
        return tally_notes(ranks, self.tally)

    def check(self, ranks: Ranks) -> None:
        """Refuses new rows that the run cannot judge, because a column is not what it was."""
        if not self._is_new:
            return
        counts = np.stack((self._filled, self._unseen, self._far))
        ranks.allreduce(counts)
        (filled, unseen, far), is_table = counts, self.codebook.item_columns is not None
        for at in np.flatnonzero((filled >= ENOUGH_ROWS) & (unseen + far > _MOSTLY[is_table] * filled))[:1]:
            strange = f"{unseen[at] + far[at]:,} of {filled[at]:,}"
            if not is_table:
                ranks.refuse(
                    f"{strange} items are new to the run: the input is not written as the fitted one was"
                )
            places = [place for place in self.plan.places or () if place is not None]
            is_guess = not (self.plan.named and self.codebook.named) and len(places) < len(
                self.codebook.fields
            )
            fault = "far outside the fitted range" if far[at] > unseen[at] else "new to the run"
            advice = "check its spelling and its unit, or leave it out (--ignore COL, or empty cells)"
            if is_guess:
                advice = f"the input has {len(places)} of the run's {len(self.codebook.fields)} columns"
                advice += ", and seems to lack one that was clustered"
            ranks.refuse(
                f"in column {shown(self.plan.fields[at].name)}, {strange} values are {fault}: {advice}"
            )

    @cached_property
    def _packing(self) -> Packing:
        assert self.codebook.item_columns is not None
        return Packing(self.codebook.item_columns)

    def _of_baskets(self, block: Baskets) -> tuple[Rows, np.ndarray]:
        items = self._vocabulary.items(comparable_texts(block.cells, self.plan.options), 0)
        starts, cells, repeats = pack_baskets(block.starts, block.cells.codes, items)
        self.tally["repeated item", " counted once"] += repeats
        rows, unseen = drop_unseen(
            Transactions(starts, cells, max(int(items.max()) + 1, 0)), len(self.codebook)
        )
        self._filled[0] += len(cells)
        self._unseen[0] += len(cells) - len(rows.items)
        return rows, unseen

    def _of_table(self, block: Table) -> tuple[Rows, np.ndarray]:
        options, n_items, unseen = self.plan.options, len(self.codebook), np.zeros(len(block), np.int32)
        starts, codes, items = [], [], []
        for at, (field, cells) in enumerate(zip(self.plan.fields, block.columns, strict=True)):
            if field.role not in ITEM_ROLES or (self.plan.places and self.plan.places[at] is None):
                continue
            lists = split_cells(cells, field.notation) if field.role == "multi" else None
            cells = cells if lists is None else lists.cells
            texts = comparable_texts(cells, options)
            numbers = self._vocabulary.items(texts, at, options.missing == "item")
            if self._is_new:
                is_filled = np.array([*map(bool, texts), False])
                has_gaps = not is_filled[:-1].all() or cells.codes.min(initial=0) < 0
                self._filled[at] += np.count_nonzero(is_filled[cells.codes]) if has_gaps else len(cells)
            if numbers.max() >= n_items:
                is_unseen = (numbers >= n_items)[cells.codes]
                self._unseen[at] += np.count_nonzero(
                    is_unseen & np.array([*map(bool, texts), False])[cells.codes]
                )
                unseen += (
                    is_unseen
                    if lists is None
                    else np.diff(starts_of(is_unseen)[lists.starts]).astype(np.int32)
                )
                numbers[numbers >= n_items] = -1
            starts.append(None if lists is None else lists.starts)
            codes.append(cells.codes)
            items.append(numbers)
        if self.codebook.row_columns is None:
            return _ragged(len(block), starts, codes, items, n_items), unseen
        rows = PackedTable.blank(self._packing, len(block))

        def put(first: int) -> None:
            rows.put_columns(first, [cells[first : first + _ROWS_AT_ONCE] for cells in codes], items)

        list(in_threads(put, range(0, len(block) if codes else 0, _ROWS_AT_ONCE), self._threads))
        return rows, unseen


def with_values(block: Parsed, plan: ReadingPlan) -> tuple[Parsed, list[int]]:
    """`as_values` for each column of a block that is clustered."""
    if isinstance(block, Baskets):
        return replace(block, cells=block.cells.deduplicated()), []
    pairs = zip(plan.fields, block.columns, strict=True)
    found = [
        as_values(f, column, plan.options) if f.role in ITEM_ROLES else (column, 0) for f, column in pairs
    ]
    return replace(block, columns=[column for column, _ in found]), [far for _, far in found]


def tally_notes(ranks: Ranks, own: Tally) -> list[str]:
    """Collective."""
    tally = sum(ranks.allgather(own), Counter())
    return [counted(count, thing) + ending for (thing, ending), count in sorted(tally.items())]


def _ragged(
    n_rows: int, starts: list, codes: list[np.ndarray], items: list[np.ndarray], n_items: int
) -> Transactions:
    """The rows of a table in which a column with `starts` has any number of cells in each."""
    parts, step = [], max(_CELLS_AT_ONCE // max(len(codes), 1), 1)
    for first in range(0, max(n_rows, 1), step):
        rows, keys = np.arange(first, min(first + step, n_rows) + 1), [np.empty(0, np.int64)]
        for own, cells, numbers in zip(starts, codes, items, strict=True):
            bounds = rows if own is None else own[rows]
            found = numbers[cells[bounds[0] : bounds[-1]]]
            keys.append((np.repeat(rows[:-1], np.diff(bounds)) << 32 | found)[found >= 0])
        pairs = np.sort(np.concatenate(keys))
        pairs = pairs[np.diff(pairs, prepend=-1) != 0]
        parts.append(Transactions(np.searchsorted(pairs, rows << 32), pairs.astype(np.int32), n_items))
    return Transactions.joined(parts)
