"""Takes the blocks of an input to a `Dataset`."""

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
from mpiclope.readers.learning import learn_items
from mpiclope.readers.numbering import Numbering
from mpiclope.readers.parallel.grouping import described, merged_across
from mpiclope.readers.parallel.holding import drained, joined, joined_arrays, kept_block, kept_rows
from mpiclope.readers.parallel.job_table import JobTable
from mpiclope.readers.parallel.threads import THREADED_ROWS, count_threads, in_threads
from mpiclope.readers.plan import ReadingPlan
from mpiclope.readers.values import with_values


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
        numbering = Numbering(plan, known, None, threads)
        ready: Iterator[Any] = map(numbering.valued, drained(memory, blocks))
    else:
        valued = in_threads(lambda old: (with_values(old, plan)[0], old), drained(memory, blocks), threads)
        blocks = [kept_block(memory, new, old) for new, old in valued]
        plan, codebook, vocabulary = learn_items(ranks, blocks, plan, known, descriptions)
        numbering, ready = Numbering(plan, codebook, vocabulary, threads), drained(memory, blocks)
    dataset = joined(ranks, [kept_rows(memory, numbering.numbered(block)) for block in ready])
    stored = [column.name for column in dataset.identifiers if not column.private and known is None]
    numbering.tally.update(tally)
    notes = numbering.checked_notes(ranks, *[f"stored with the result: {listed(stored)}"] * bool(stored))
    return replace(dataset, notes=notes, row_weights=joined_arrays(memory, by_block) if by_block else None)
