"""Takes the blocks of an input to a `Dataset`: all at once, or with a stored codebook a batch at a time."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mpiclope.core.mpi import Ranks
from mpiclope.core.text import listed
from mpiclope.data.codebook import Codebook
from mpiclope.data.columns import Table, Tally
from mpiclope.data.dataset import Dataset
from mpiclope.readers.baskets import merged
from mpiclope.readers.fields import with_carried_numbers, with_edges, with_table_fields
from mpiclope.readers.learning import described, learn_items
from mpiclope.readers.numbering import Numbering, with_values
from mpiclope.readers.parallel.grouping import merged_across
from mpiclope.readers.parallel.holding import drained, joined, joined_arrays, kept_block, kept_rows
from mpiclope.readers.parallel.job_table import JobTable
from mpiclope.readers.parallel.threads import THREADED_ROWS, count_threads, in_threads
from mpiclope.readers.plan import ReadingPlan
from mpiclope.readers.vocabulary import Vocabulary


def to_dataset(
    ranks: Ranks,
    blocks: list[Any],
    plan: ReadingPlan,
    known: Codebook | None,
    grow: bool,
    weights: np.ndarray | None = None,
) -> Dataset:
    """Collective. Each rank passes at least one block, shaped by the plan, and the list is emptied.

    With `known`, its choices, bins and item numbers are reused. Items that it lacks are left out and
    counted or, with `grow`, numbered after the others. `weights` are for a rank's only block of a table.
    """
    memory, threads, is_table = ranks.memory, count_threads(ranks), isinstance(blocks[0], Table)
    threads = threads if sum(map(len, blocks)) >= THREADED_ROWS else 1
    tally = sum((block.tally for block in blocks), Tally())
    descriptions = described(ranks, blocks) if plan.options.item_name else {}
    if plan.options.format == "long":
        empty, n_keys = blocks[0].take(slice(0)), sum(field.role == "basket" for field in plan.fields)
        blocks = merged_across(ranks, blocks, n_keys, partial(merged, fields=plan.fields)) or [empty]
    by_block = [] if weights is None else [weights]
    if known is None:
        table = JobTable(ranks, blocks if is_table else [block.beside for block in blocks])
        plan = with_table_fields(table, plan) if is_table else plan
        plan, from_column = with_carried_numbers(table, plan)
        by_block = by_block or from_column
        plan = with_edges(table, plan, by_block, threads) if is_table else plan
        del table
    if known is not None and not grow:
        numbering = Numbering(plan, known, Vocabulary(known), True, threads)
        blocks = [numbering.valued(block) for block in drained(memory, blocks)]
    else:
        valued = in_threads(
            lambda block: (block, with_values(block, plan)[0]), drained(memory, blocks), threads
        )
        blocks = [kept_block(memory, new, old) for old, new in valued]
        plan, codebook, vocabulary = learn_items(ranks, blocks, plan, known)
        if descriptions or codebook.descriptions:
            descriptions |= zip(codebook.values, codebook.descriptions, strict=False)
            codebook = replace(
                codebook, descriptions=[descriptions.get(value, "") for value in codebook.values]
            )
        numbering = Numbering(plan, codebook, vocabulary, False, threads)
    parts = [kept_rows(memory, numbering.numbered(block)) for block in drained(memory, blocks)]
    numbering.check(ranks)
    numbering.tally.update(tally)
    dataset = joined(ranks, parts)
    stored = [column.name for column in dataset.identifiers if not column.private and known is None]
    notes = [
        *plan.notes,
        *[f"stored with the result: {listed(stored)}"] * bool(stored),
        *numbering.notes(ranks),
    ]
    return replace(dataset, notes=notes, row_weights=joined_arrays(memory, by_block) if by_block else None)


def to_batches(ranks: Ranks, blocks: Iterator[Any], plan: ReadingPlan, known: Codebook) -> Iterator[Dataset]:
    """Collective. A batch for each block, of which every rank has as many. Only the last has the notes.

    That one is held back until the checks have passed, so a small input is refused before any output.
    """
    numbering, batch = Numbering(plan, known, Vocabulary(known), True), None
    for block in blocks:
        if batch is not None:
            yield batch
        numbering.tally.update(block.tally)
        batch = numbering.numbered(numbering.valued(block))
    numbering.check(ranks)
    assert batch is not None
    yield replace(batch, notes=[*plan.notes, *numbering.notes(ranks)])
