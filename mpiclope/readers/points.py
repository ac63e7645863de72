"""Numeric input: tables through the common readers, and matrices from .npy and HDF5 files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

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
from mpiclope.readers.formats.matrices import HDF5_SUFFIXES, matrix_pieces
from mpiclope.readers.formats.objects import from_matrix
from mpiclope.readers.guessing.column_roles import ID_NAME, ROW_NAMES
from mpiclope.readers.numbering import tally_notes
from mpiclope.readers.numbers import cell_numbers, decimal_mark
from mpiclope.readers.opening import open_inputs
from mpiclope.readers.parallel.batches import batches
from mpiclope.readers.parallel.dealing import Chunked, on_all_alike, read_blocks, read_run
from mpiclope.readers.parallel.holding import joined_points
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
    files = find_files(ranks, paths)
    plan, chunked = _open(ranks, files, options, dataset, known)
    if isinstance(chunked.empty, Table):
        blocks = read_blocks(ranks, chunked)
        plan = plan if known else _with_fields(JobTable(ranks, blocks), plan)
    else:
        blocks = read_run(ranks, chunked, lambda rows: list(map(ranks.memory.keep, rows))) or [chunked.empty]
    converter = _Converter(plan, known is None)
    points, about = joined_points(ranks, blocks, converter.converted)
    return points, replace(about, notes=converter.checked_notes(ranks), sources=files.sources)


def read_point_batches(
    ranks: Ranks, paths: Sequence[str], options: ReadOptions, dataset: str | None, known: InputDescription
) -> Iterator[Points]:
    """Collective. `read_points` in rounds, as `files.read_batches`."""
    files = find_files(ranks, paths)
    plan, chunked = _open(ranks, files, options, dataset, known)
    for (points, about), notes in batches(ranks, chunked, _Converter(plan, False)):
        yield points, replace(about, notes=notes, sources=files.sources)


def _open(
    ranks: Ranks, files: Files, options: ReadOptions, dataset: str | None, known: InputDescription | None
) -> tuple[ReadingPlan, Chunked[Any]]:
    """Chunks are tables, or matrices if every column of one is to be clustered."""
    stored, names = known.codebook if known else None, files.names
    options, suffixes = replace(options, format="table"), {Path(name).suffix.lower() for name in names}
    if dataset and not suffixes & set(HDF5_SUFFIXES):
        ranks.refuse(f"--dataset is for an HDF5 file, named {' or '.join(HDF5_SUFFIXES[:2])}")
    if not suffixes & {".npy", *HDF5_SUFFIXES}:
        return open_inputs(ranks, files, options, stored)
    options = ranks.together(lambda: with_stored(options, stored))
    found = ranks.from_root(lambda: [matrix_pieces(name, dataset) for name in names])
    width, pieces = found[0][0], [piece for _, own in found for piece in own]
    for name, (other, _) in zip(names, found, strict=True):
        if other != width:
            ranks.refuse(f"{name} has {counted(other, 'column')}, unlike {names[0]}")
    plan = ReadingPlan(options, InputDescription.of_matrix(width).codebook.fields, False)
    empty = np.empty((0, width))
    if has_roles := options.columns or (known and len(known.axes) != width):
        plan = ranks.from_root(lambda: plan_reading(from_matrix(empty), options, stored))

    def shaped(rows: np.ndarray) -> Any:
        return plan.shaped(from_matrix(rows)) if has_roles else rows

    lack = "there are no points: the input has no rows"
    return plan, Chunked(pieces, shaped, files.are_shared, shaped(empty), lack)


def _with_fields(table: JobTable, plan: ReadingPlan) -> ReadingPlan:
    """Collective."""
    options, names = plan.options, table.blocks[0].names
    given, serials = table.ranks.together(lambda: given_roles(names, options)), []
    fields = [Field(name, given.get(at, "numeric")) for at, name in enumerate(names)]
    axes = [at for at, field in enumerate(fields) if field.role == "numeric"]
    for at, sample in zip(axes, table.samples(axes), strict=True):
        with on_all_alike(table.ranks):
            fields[at] = Field(names[at], "numeric", notation=decimal_mark(sample, options))
        serials += [at] * (plan.named and at not in given and _is_serial(sample, options))
        if at == len(names) - 1 and at and not plan.named and options.separator and not any(sample.texts()):
            fields[at] = Field(names[at], "ignore")  # a separator ends every line
    serials *= len(serials) < len(axes)
    fields = [Field(field.name, "id") if at in serials else field for at, field in enumerate(fields)]
    note = f"left out as an identifier: {listed([names[at] for at in serials])} (--numeric COL keeps it)"
    notes = plan.notes + [note] * bool(serials)
    return replace(plan, fields=fields, notes=notes, private=unnamed_identifiers(fields, options))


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

    def converted(self, block: Any, first: int) -> Points:
        """`first` is the job's number for the block's first row."""
        plan, values, about = self._plan, block, InputDescription(self.codebook)
        if isinstance(block, Table):
            pairs = zip(plan.fields, block.columns, strict=True)
            try:
                columns = [
                    cell_numbers(c, plan.options, f.notation, first) for f, c in pairs if f.role == "numeric"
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
