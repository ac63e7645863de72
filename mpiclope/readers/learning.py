"""Makes the codebook of an input from the blocks of all ranks. It is all collective."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import filterfalse
from typing import Any

import numpy as np

from mpiclope.core.mpi import Ranks
from mpiclope.core.text import listed
from mpiclope.data.codebook import ITEM_ROLES, Codebook, Field
from mpiclope.data.columns import Column, Table
from mpiclope.options.reading import DEFAULT_MARKERS, ReadOptions
from mpiclope.readers import spellings
from mpiclope.readers.baskets import split_cells
from mpiclope.readers.guessing.basket_cells import YES, are_flags
from mpiclope.readers.numbers import bin_names
from mpiclope.readers.parallel.holding import united_each
from mpiclope.readers.parallel.job_table import JobTable
from mpiclope.readers.plan import ReadingPlan
from mpiclope.readers.spellings import R_MISSING, R_NOTE
from mpiclope.readers.vocabulary import Vocabulary

_CHECKED_ROWS, _CHECKED_COLUMNS = 1000, 200


def learn_items(
    ranks: Ranks, blocks: list[Any], plan: ReadingPlan, known: Codebook | None, descriptions: dict[str, str]
) -> tuple[ReadingPlan, Codebook, Vocabulary]:
    """The blocks' cells must be values already. Items that `known` lacks are numbered after its own."""
    options, notes = plan.options, list(plan.notes)
    if is_table := isinstance(blocks[0], Table):
        fields = {at: field for at, field in enumerate(plan.fields) if field.role in ITEM_ROLES}
    else:
        fields, blocks = {0: Field("", "item")}, [Table([block.cells], False) for block in blocks]
    table = JobTable(ranks, blocks)
    own = (_texts(_cells(table, at, field), options) for at, field in fields.items())
    texts = dict(zip(fields, united_each(ranks, own), strict=True))
    # Among measures or lists, NA counts as it does among numbers.
    numbers = (
        ["0", *set(texts[at]) & {R_MISSING}] if fields[at].role in ("numeric", "multi") else texts[at]
        for at in texts
    )
    if known is None and is_table and options.missing_values is None and spellings.has_r_gaps(numbers):
        options = replace(options, missing_values=(*DEFAULT_MARKERS, R_MISSING))
        for each in (each for each in texts.values() if R_MISSING in each):
            each.remove(R_MISSING)
            each += [""] * (options.missing == "item")
        notes.append(R_NOTE)

    if known is None and not is_table and (whole := spellings.without_added_zeros(texts[0])):
        texts[0] = whole
        notes.append("items such as 7.0 are read as 7: pandas writes both where rows differ in length")

    vocabulary, merged, words = Vocabulary(known), [], []
    prefixes = {at: f"{field.name}=" * is_table for at, field in fields.items()}
    for at, field in fields.items():
        slips = set() if known is not None else _slips(table, at, field, texts[at], options)
        kept = [text for text in texts[at] if text not in slips]
        merged += [prefixes[at] + slip for slip in sorted(slips)]
        if field.role == "numeric":
            bins = bin_names(field.edges, field.notation)
            kept = [*filter(set(kept).__contains__, bins), *filterfalse(set(bins).__contains__, kept)]
            words += [prefixes[at] + text for text in kept if text and text not in bins]
        vocabulary.add(kept, at, field.role == "numeric")
    is_flags = known is None and is_table and are_flags(set(vocabulary.values))
    if is_flags and _is_mostly_no(table, fields, options):
        notes.append("most cells say no, and each no is an item (--format baskets keeps only the yeses)")
    if words:
        notes.append(f"not numbers, so kept as values: {listed(words)} (--missing-value TEXT drops one)")
    if merged:
        notes.append(f"rare spellings merged with the usual one: {listed(merged)}")
    notes += spellings.spelling_notes({prefixes[at]: vocabulary.numbers[at] for at in fields})

    codebook = Codebook(options, [], None, plan.fields, plan.named) if known is None else known
    columns = np.array(vocabulary.columns, np.int32) if is_table else None
    codebook = replace(codebook, keys=vocabulary.values, item_columns=columns)
    if descriptions := descriptions | dict(zip(vocabulary.values, codebook.descriptions, strict=False)):
        codebook = replace(codebook, descriptions=[descriptions.get(value, "") for value in codebook.values])
    return replace(plan, options=options, notes=notes), codebook, vocabulary


def _slips(table: JobTable, at: int, field: Field, texts: list[str], options: ReadOptions) -> set[str]:
    """The texts that get no item, since the vocabulary finds them one by their meaning."""
    if not (groups := spellings.alike(texts, spellings.folded)):
        return set()
    counts = table.counts(_cells(table, at, field), partial(spellings.comparable_texts, options=options))
    return {slip for group in groups for slip in spellings.slips(group, counts)}


def _is_mostly_no(table: JobTable, fields: dict[int, Field], options: ReadOptions) -> bool:
    texts_of, counts = partial(spellings.comparable_texts, options=options), Counter[str]()
    for at in list(fields)[:_CHECKED_COLUMNS]:
        counts += table.counts(_cells(table, at, fields[at]), texts_of, _CHECKED_ROWS)
    return 5 * sum(counts[text] for text in counts if text.lower() in YES) < counts.total() - counts[""]


def _cells(table: JobTable, at: int, field: Field) -> Iterator[Column]:
    return (
        split_cells(part, field.notation).cells if field.role == "multi" else part for part in table.parts(at)
    )


def _texts(blocks: Iterator[Column], options: ReadOptions) -> Iterator[str]:
    """With the empty text only if a missing cell is an item, and there is one."""
    for cells in blocks:
        texts = spellings.comparable_texts(cells, options)
        yield from filter(None, texts)
        if options.missing == "item" and ("" in texts or cells.codes.min(initial=0) < 0):
            yield ""
