"""Turns blocks of cells into rows of item numbers, and counts what the summary and the checks need."""

from collections import Counter
from functools import cached_property

import numpy as np

from mpiclope.core.mpi import Ranks
from mpiclope.core.text import counted, listed, shown
from mpiclope.data.arrays import starts_of
from mpiclope.data.codebook import ITEM_ROLES, Codebook
from mpiclope.data.columns import Baskets, Column, Parsed, Table, Tally
from mpiclope.data.dataset import Dataset
from mpiclope.data.packed import PackedTable, Packing, Rows
from mpiclope.data.transactions import Transactions
from mpiclope.readers.baskets import split_cells
from mpiclope.readers.carried import carried
from mpiclope.readers.guessing.sample import ENOUGH_ROWS
from mpiclope.readers.packing import drop_unseen, pack_baskets
from mpiclope.readers.parallel.threads import in_threads
from mpiclope.readers.plan import ReadingPlan
from mpiclope.readers.roles import LACKING
from mpiclope.readers.spellings import comparable_texts
from mpiclope.readers.stacking import side_by_side
from mpiclope.readers.values import with_values
from mpiclope.readers.vocabulary import Vocabulary

_ROWS_AT_ONCE = 1 << 15  # so that a table's words stay in the cache
_MOSTLY = {True: 0.5, False: 0.9}  # of a column's cells, and of the items of baskets, whose tail is long


class Numbering:
    """Only `checked_notes` is collective."""

    def __init__(
        self, plan: ReadingPlan, codebook: Codebook, learnt: Vocabulary | None = None, threads: int = 1
    ) -> None:
        """Unless the codebook was `learnt` from these rows, it may lack their items."""
        self.plan, self.codebook, self.tally = plan, codebook, Tally()
        self._vocabulary, self._is_new, self._threads = learnt or Vocabulary(codebook), not learnt, threads
        self._filled, self._unseen, self._far = self._counts = np.zeros((3, len(plan.fields) + 1), np.int64)

    def converted(self, block: Parsed, first: int) -> Dataset:
        self.tally.update(block.tally)
        return self.numbered(self.valued(block))

    def valued(self, block: Parsed) -> Parsed:
        block, far = with_values(block, self.plan)
        self._far[: len(far)] += np.array(far, np.int64)
        return block

    def numbered(self, block: Parsed) -> Dataset:
        """Of a block whose cells are values already."""
        rows, unseen = self._of_table(block) if isinstance(block, Table) else self._of_baskets(block)
        self.tally["empty transaction", ", labelled -1"] += int(np.count_nonzero(rows.lengths + unseen == 0))
        table = block if isinstance(block, Table) else block.beside
        by_name = {} if table is block else {field.name: field for field in self.plan.fields}
        fields = self.plan.fields if table is block else [by_name[name] for name in table.names]
        beside = carried(table, fields, self.plan.private, self.plan.options)
        return Dataset(rows, self.codebook, unseen=unseen if self._is_new else None, **beside)

    def checked_notes(self, ranks: Ranks, *more: str) -> list[str]:
        """Once all blocks are done. It refuses new rows that the run cannot judge."""
        if self._is_new:
            ranks.allreduce(self._counts)
            if fault := self._fault():
                ranks.refuse(fault)
        return [*self.plan.notes, *more, *tally_notes(ranks, self.tally)]

    def _fault(self) -> str | None:
        plan, stored, strange = self.plan, self.codebook, self._unseen + self._far
        blank = {field.name for field, count in zip(plan.fields, self._filled, strict=False) if not count}
        if lacking := [name for name in plan.awaited if name in blank]:
            return LACKING + listed(lacking)
        is_table = stored.item_columns is not None
        are_strange = (self._filled >= ENOUGH_ROWS) & (strange > _MOSTLY[is_table] * self._filled)
        for at in np.flatnonzero(are_strange).tolist():
            share = f"{strange[at]:,} of {self._filled[at]:,}"
            if not is_table:
                return f"{share} items are new to the run: the input is not written as the fitted one was"
            fault = "far outside the fitted range" if self._far[at] > self._unseen[at] else "new to the run"
            advice = "check its spelling and its unit, or leave it out (--ignore COL, or empty cells)"
            width = sum(place is not None for place in plan.places or ())
            if not (plan.named and stored.named) and width < len(stored.fields):
                advice = f"the input has {width} of the run's {len(stored.fields)} columns"
                advice += ", and seems to lack one that was clustered"
            return f"in column {shown(plan.fields[at].name)}, {share} values are {fault}: {advice}"
        return None

    @cached_property
    def _packing(self) -> Packing:
        assert self.codebook.item_columns is not None
        return Packing(self.codebook.item_columns)

    def _texts(self, cells: Column, at: int) -> list[str]:
        texts = comparable_texts(cells, self.plan.options)
        return self._vocabulary.without_strange_gaps(texts, at) if self._is_new else texts

    def _of_baskets(self, block: Baskets) -> tuple[Rows, np.ndarray]:
        items = self._vocabulary.items(self._texts(block.cells, 0), 0)
        starts, cells, repeats = pack_baskets(block.starts, block.cells.codes, items)
        self.tally["repeated item", " counted once"] += repeats
        rows, unseen = drop_unseen(Transactions(starts, cells, int(items.max()) + 1), len(self.codebook))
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
            texts = self._texts(cells, at)
            numbers = self._vocabulary.items(texts, at, options.missing == "item")
            is_filled = np.array([*map(bool, texts), False])
            if self._is_new:
                has_gaps = not is_filled[:-1].all() or cells.codes.min(initial=0) < 0
                self._filled[at] += np.count_nonzero(is_filled[cells.codes]) if has_gaps else len(cells)
            if numbers.max() >= n_items:
                is_unseen = (numbers >= n_items)[cells.codes]
                self._unseen[at] += np.count_nonzero(is_unseen & is_filled[cells.codes])
                unseen += is_unseen if lists is None else np.diff(starts_of(is_unseen)[lists.starts])
                numbers[numbers >= n_items] = -1
            starts.append(None if lists is None else lists.starts)
            codes.append(cells.codes)
            items.append(numbers)
        if self.codebook.row_columns is None:
            ragged = side_by_side(len(block), starts, map(np.take, items, codes))
            bounds, found, _ = pack_baskets(*ragged, np.append(np.arange(n_items), -1).astype(np.int32))
            return Transactions(bounds, found, n_items), unseen
        rows = PackedTable.blank(self._packing, len(block))

        def put(first: int) -> None:
            rows.put_columns(first, [cells[first : first + _ROWS_AT_ONCE] for cells in codes], items)

        list(in_threads(put, range(0, len(block) if codes else 0, _ROWS_AT_ONCE), self._threads))
        return rows, unseen


def tally_notes(ranks: Ranks, own: Tally) -> list[str]:
    """Collective."""
    tally = sum(ranks.allgather(own), Counter())
    return [counted(count, thing) + ending for (thing, ending), count in sorted(tally.items())]
