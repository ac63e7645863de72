"""Decides what the sample of the first rows cannot: a table's roles and bins. It is all collective."""

from dataclasses import replace
from functools import partial

import numpy as np

from mpiclope.data.codebook import Field
from mpiclope.data.columns import Column
from mpiclope.options.reading import DEFAULT_BINS, ReadOptions
from mpiclope.readers.carried import weights_of
from mpiclope.readers.guessing.column_roles import ROW_NAMES, guess_field, is_measure, settled
from mpiclope.readers.numbers import decimal_mark, value_numbers
from mpiclope.readers.parallel.dealing import on_all_alike
from mpiclope.readers.parallel.job_table import JobTable, OrderedNumbers
from mpiclope.readers.plan import ReadingPlan, unnamed_identifiers
from mpiclope.readers.roles import given_roles


def with_table_fields(table: JobTable, plan: ReadingPlan) -> ReadingPlan:
    """Decides the role of each column of a new table."""
    options, names = plan.options, table.blocks[0].names
    given, guessed = table.ranks.together(lambda: given_roles(names, options)), {}
    fields = [Field(name, given.get(at, "category")) for at, name in enumerate(names)]
    looked_at = [at for at in range(len(names)) if given.get(at) in (None, "numeric", "multi")]
    for at, sample in zip(looked_at, table.samples(looked_at), strict=True):
        with on_all_alike(table.ranks):
            fields[at] = guess_field(sample, given.get(at), at == 0, table.n_rows, options)
        if at not in given:
            guessed[at] = Column(sample.name, sample.codes[:0], sample.values, nominal=sample.nominal)
            if plan.named and names[at] in ROW_NAMES and len(sample.values) == len(sample) and not at:
                fields[at] = Field(names[at], "id")
    while options.separator and not plan.named and (last := len(fields) - 1) in guessed and last:
        if len(guessed[last].values) > 2 or any(guessed[last].texts()):
            break
        del fields[last], guessed[last]  # a separator ends every line
        for block in table.blocks:
            block.columns.pop()
    with on_all_alike(table.ranks):
        fields, notes = settled(fields, guessed, options)
    return replace(
        plan, fields=fields, notes=plan.notes + notes, private=unnamed_identifiers(fields, options)
    )


def with_carried_numbers(beside: JobTable, plan: ReadingPlan) -> tuple[ReadingPlan, list[np.ndarray]]:
    """Decides which profiles are measures, and reads each block's weights."""
    fields, options, weights = {field.name: field for field in plan.fields}, plan.options, list[np.ndarray]()
    roles = [fields[name].role for name in beside.blocks[0].names]
    looked_at = [at for at, role in enumerate(roles) if role in ("profile", "row_weights")]
    for at, sample in zip(looked_at, beside.samples(looked_at), strict=True):
        field = fields[sample.name]
        with on_all_alike(beside.ranks):
            has_numbers = field.role == "row_weights" or is_measure(sample, options)
            mark = decimal_mark(sample, options) if has_numbers else ""
        fields[field.name] = field._replace(notation=mark)
        if field.role == "row_weights":
            pairs = zip(beside.parts(at), beside.firsts, strict=True)
            read = (beside.ranks.memory.keep(weights_of(part, mark, first, options)) for part, first in pairs)
            weights = beside.ranks.together(partial(list, read))
    return replace(plan, fields=list(fields.values())), weights


def with_edges(table: JobTable, plan: ReadingPlan, weights: list[np.ndarray], threads: int) -> ReadingPlan:
    fields, options = list(plan.fields), plan.options
    measures = [at for at, field in enumerate(fields) if field.role == "numeric"]

    def numbers_of(at: int, part: Column) -> np.ndarray:
        return part.spread(value_numbers(part, plan.fields[at].notation, options), np.nan)

    for at, numbers in zip(measures, table.ordered(measures, numbers_of, weights, threads), strict=True):
        fields[at] = _with_bins(fields[at], numbers, options)
    return replace(plan, fields=fields)


def _with_bins(field: Field, numbers: OrderedNumbers, options: ReadOptions) -> Field:
    """The bins are about equally full, and each but the last ends in a number that occurs."""
    if not numbers.count:
        return field
    bins = options.bins or DEFAULT_BINS
    places = -(-np.arange(1, bins) * numbers.count // bins) - 1
    least, *edges, greatest = numbers.at(np.array([0, *places, numbers.count - 1])).tolist()
    if greatest in edges:
        below_top = numbers.count_up_to(np.array([np.nextafter(greatest, -np.inf)]))
        edges = np.minimum(edges, numbers.at(below_top - 1)).tolist() if below_top[0] else []
    return field._replace(edges=tuple(sorted(set(edges))), span=(least, greatest))
