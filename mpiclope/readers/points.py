"""Numeric input: tables through the common readers, and matrices from .npy and HDF5 files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, cast

import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.core.mpi import Ranks
from mpiclope.core.text import counted, listed
from mpiclope.data.codebook import Codebook, Field
from mpiclope.data.columns import Column, Table, Tally
from mpiclope.data.dataset import InputDescription
from mpiclope.data.points import check_scale, largest_value
from mpiclope.options.reading import NO_OPTIONS, ReadOptions
from mpiclope.readers.carried import carried
from mpiclope.readers.files import read_blocks, stream_blocks
from mpiclope.readers.formats.matrices import HDF5_SUFFIXES, matrix_pieces
from mpiclope.readers.formats.objects import from_matrix
from mpiclope.readers.guessing.column_roles import ID_NAME, ROW_NAMES
from mpiclope.readers.numbering import tally_notes
from mpiclope.readers.numbers import cell_numbers, decimal_mark
from mpiclope.readers.opening import Inputs, open_inputs
from mpiclope.readers.parallel.dealing import Chunked, on_all_alike, read_run
from mpiclope.readers.parallel.holding import drained, joined_arrays, joined_classes, joined_texts, kept
from mpiclope.readers.parallel.job_table import JobTable
from mpiclope.readers.paths import Files, find_files
from mpiclope.readers.plan import ReadingPlan, plan_reading, unnamed_identifiers
from mpiclope.readers.roles import given_roles, with_stored

Points = tuple[np.ndarray, InputDescription]


def read_points(
    ranks: Ranks,
    paths: Sequence[str],
    options: ReadOptions = NO_OPTIONS,
    dataset: str | None = None,
    known: InputDescription | None = None,
) -> Points:
    """Collective. Each rank gets a run of the files' rows. With `known`, in the order of its columns."""
    memory, files = ranks.memory, find_files(ranks, paths)
    inputs = _open(ranks, files, options, dataset, known)
    plan = inputs.plan
    blocks: list[Any]
    if isinstance(inputs.empty, Table):
        blocks = read_blocks(ranks, inputs)
        plan = plan if known else _with_fields(JobTable(ranks, cast(list[Table], blocks)), plan)
    else:
        blocks = read_run(
            ranks, cast(Chunked[Any], inputs.chunked), lambda chunks: list(map(memory.keep, chunks))
        ) or [inputs.empty]
    reader, counts = _Converter(plan, known is None), ranks.allgather(sum(map(len, blocks)))
    first, values, identifiers, truths = sum(counts[: ranks.rank]), [], [], []

    def convert() -> None:
        for block in drained(memory, blocks):
            points, about = reader.points(block, first + reader.n_rows)
            values.append(points if points is block else memory.keep(points))
            identifiers.append([kept(memory, column) for column in about.identifiers])
            truths.extend([] if about.truth is None else [kept(memory, about.truth)])

    ranks.together(convert)
    about = InputDescription(
        reader.codebook,
        joined_classes(ranks, truths) if truths else None,
        [joined_texts(memory, parts) for parts in zip(*identifiers, strict=True)],
        reader.checked_notes(ranks),
        files.sources,
    )
    return joined_arrays(memory, values), about


def read_point_batches(
    ranks: Ranks, paths: Sequence[str], options: ReadOptions, dataset: str | None, known: InputDescription
) -> Iterator[Points]:
    """Collective. `read_points` in rounds, as `files.read_batches`."""
    files = find_files(ranks, paths)
    inputs = _open(ranks, files, options, dataset, known)
    reader, first, batch = _Converter(inputs.plan, False), 0, None
    for block in stream_blocks(ranks, inputs):
        counts = ranks.allgather(len(block))
        earlier, batch = (
            batch,
            ranks.together(partial(reader.points, block, first + sum(counts[: ranks.rank]))),
        )
        first += sum(counts)
        yield from [earlier] if earlier else []
    assert batch is not None
    yield batch[0], replace(batch[1], notes=reader.checked_notes(ranks), sources=files.sources)


def _open(
    ranks: Ranks, files: Files, options: ReadOptions, dataset: str | None, known: InputDescription | None
) -> Inputs:
    """Chunks are tables, or matrices if every column of one is to be clustered."""
    stored, names = known.codebook if known else None, files.names
    options = ranks.together(lambda: with_stored(replace(options, format="table"), stored))
    suffixes = {Path(name).suffix.lower() for name in names}
    if dataset and not suffixes & set(HDF5_SUFFIXES):
        ranks.refuse(f"--dataset is for an HDF5 file, named {' or '.join(HDF5_SUFFIXES[:2])}")
    if not suffixes & {".npy", *HDF5_SUFFIXES}:
        return open_inputs(ranks, files, options, stored)
    widths, pieces = zip(
        *ranks.from_root(lambda: [matrix_pieces(name, dataset) for name in names]), strict=True
    )
    for name, width in zip(names, widths, strict=True):
        if width != widths[0]:
            ranks.refuse(f"{name} has {counted(width, 'column')}, unlike {names[0]}")
    empty: Any = np.empty((0, widths[0]))
    chunked: Chunked[Any] = Chunked(list(chain.from_iterable(pieces)), np.asarray, files.are_shared)
    plan = ReadingPlan(options, InputDescription.of_matrix(widths[0]).codebook.fields, False)
    if options.columns or (known and len(known.axes) != widths[0]):
        plan = ranks.from_root(lambda: plan_reading(from_matrix(empty), options, stored))
        chunked, empty = (
            chunked._replace(parse=lambda rows: plan.shaped(from_matrix(rows))),
            plan.shaped(from_matrix(empty)),
        )
    return Inputs(plan, chunked, empty, "there are no points: the input has no rows")


def _with_fields(table: JobTable, plan: ReadingPlan) -> ReadingPlan:
    """Collective."""
    options, names = plan.options, table.blocks[0].names
    given, serials = given_roles(names, options), []
    fields = [Field(name, given.get(at, "numeric")) for at, name in enumerate(names)]
    axes = [at for at, field in enumerate(fields) if field.role == "numeric"]
    for at, sample in zip(axes, table.samples(axes), strict=True):
        with on_all_alike(table.ranks):
            fields[at] = Field(names[at], "numeric", notation=decimal_mark(sample, options))
        serials += [at] * (plan.named and at not in given and _is_serial(sample, options))
        if at == len(names) - 1 and at and not plan.named and options.separator and not any(sample.texts()):
            fields[at] = Field(names[at], "ignore")  # a separator ends every line
    notes = []
    if 0 < len(serials) < len(axes):
        fields = [Field(field.name, "id") if at in serials else field for at, field in enumerate(fields)]
        notes = [
            f"left out as an identifier: {listed([names[at] for at in serials])} (--numeric COL keeps it)"
        ]
    return replace(
        plan, fields=fields, notes=plan.notes + notes, private=unnamed_identifiers(fields, options)
    )


def _is_serial(column: Column, options: ReadOptions) -> bool:
    """Whether it has distinct whole numbers, and a name such as `id` or none, as from pandas or R.

    The values alone are not enough, since coordinates can be distinct too.
    """
    if not (ID_NAME.search(column.name) or column.name in ROW_NAMES):
        return False
    try:
        numbers = np.sort(cell_numbers(column, options))
    except InputError:
        return False
    return bool((numbers == np.rint(numbers)).all() and np.diff(numbers).all())


class _Converter:
    """Turns this rank's blocks into points."""

    def __init__(self, plan: ReadingPlan, may_choose_columns: bool) -> None:
        self._plan, self._tally, self._largest, self.n_rows = plan, Tally(), 0.0, 0
        self._hint = " (--id, --truth or --ignore leaves a column out)" * may_choose_columns
        self.codebook = Codebook(plan.options, [], None, plan.fields, plan.named)
        self._axes = InputDescription(self.codebook).axes

    def points(self, block: Any, first: int) -> Points:
        """`first` is the job's number for the block's first row."""
        plan, values, about = self._plan, block, InputDescription(self.codebook)
        if isinstance(block, Table):
            pairs = [
                pair for pair in zip(plan.fields, block.columns, strict=True) if pair[0].role == "numeric"
            ]
            try:
                columns = [
                    cell_numbers(column, plan.options, field.notation, first) for field, column in pairs
                ]
            except InputError as error:
                raise InputError(f"{error}{self._hint}") from None
            values = np.array(columns).reshape(len(columns), len(block)).T.copy()
            about = replace(about, **carried(block, plan.fields, plan.private, plan.options))
            self._tally.update(block.tally)
        self._largest = max(self._largest, largest_value(values, self._axes, first=first))
        self.n_rows += len(values)
        return values, about

    def checked_notes(self, ranks: Ranks) -> list[str]:
        """Collective, once all blocks are done."""
        counts, largest = zip(*ranks.allgather((self.n_rows, self._largest)), strict=True)
        with on_all_alike(ranks):
            check_scale(sum(counts) * len(self._axes), max(largest))
        return [*self._plan.notes, *tally_notes(ranks, self._tally)]
