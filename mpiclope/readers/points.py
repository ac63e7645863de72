"""Numeric input: tables through the common readers, and matrices from .npy and HDF5 files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.core.text import listed
from mpiclope.data.codebook import Codebook, Field, Role
from mpiclope.data.columns import Table, column_names
from mpiclope.data.dataset import InputDescription
from mpiclope.data.points import check_values
from mpiclope.options.reading import NO_OPTIONS, ReadOptions
from mpiclope.readers.files import read_table, sources
from mpiclope.readers.guessing.column_roles import ID_NAME
from mpiclope.readers.matrices import HDF5_SUFFIXES, read_matrices
from mpiclope.readers.numbers import cell_numbers, decimal_mark, value_numbers
from mpiclope.readers.python import to_table
from mpiclope.readers.roles import given_roles, stored_columns
from mpiclope.readers.to_dataset import with_stored
from mpiclope.readers.vocabulary import carried


def read_points(
    paths: Sequence[str],
    options: ReadOptions = NO_OPTIONS,
    *,
    dataset: str | None = None,
    known: InputDescription | None = None,
) -> tuple[np.ndarray, InputDescription]:
    """The files' rows, one file after the other. With `known`, its columns in its order."""
    options = with_stored(replace(options, format="table"), known.codebook if known else None)
    suffixes = [Path(path).suffix.lower() for path in paths]
    if dataset and not set(suffixes) & set(HDF5_SUFFIXES):
        raise InputError(f"--dataset is for an HDF5 file, named {' or '.join(HDF5_SUFFIXES[:2])}")
    if not set(suffixes) & {".npy", *HDF5_SUFFIXES}:
        table = _without_numbered_header(read_table(paths, options), options)
        values, about = _from_table(table, options, known)
    else:
        values = read_matrices(paths, dataset)
        about = InputDescription.of_matrix(values.shape[1])
        if options.columns or (known and len(known.axes) != values.shape[1]):
            values, about = _from_table(to_table(values), options, known)
    check_values(values, about.axes)
    return values, replace(about, sources=sources(paths))


def _from_table(
    table: Table, options: ReadOptions, known: InputDescription | None
) -> tuple[np.ndarray, InputDescription]:
    given, notes = given_roles(table.names, options), list(table.notes)
    roles: dict[int, Role]
    if known is None:
        serials = [
            at for at in range(len(table.columns)) if at not in given and _is_serial(table, at, options)
        ]
        if serials and len(serials) + len(given) < len(table.columns):
            given |= dict.fromkeys(serials, "id")
            names = listed([table.names[at] for at in serials])
            notes.append(f"left out as an identifier: {names} (--numeric COL keeps it)")
        roles = {at: given.get(at, "numeric") for at in range(len(table.columns))}
    else:
        places = {id(column): at for at, column in enumerate(table.columns)}
        pairs = zip(known.codebook.fields, stored_columns(table, known.codebook), strict=True)
        roles = {places[id(column)]: stored.role for stored, column in pairs if column is not None}
    axes = [table.columns[at] for at, role in roles.items() if role == "numeric"]
    values = np.empty((len(axes), len(table)))
    for numbers, column in zip(values, axes, strict=True):
        try:
            numbers[:] = cell_numbers(column, options)
        except InputError as error:
            hint = "" if known else " (--id, --truth or --ignore leaves a column out)"
            raise InputError(f"{error}{hint}") from None
    fields = [Field(table.names[at], role) for at, role in roles.items()]
    beside = [(role, table.columns[at]) for at, role in (given | roles | given).items()]
    codebook = Codebook(options, [], None, fields, table.named)
    return values.T.copy(), InputDescription(codebook, *carried(beside, options), notes)


def _without_numbered_header(table: Table, options: ReadOptions) -> Table:
    """Takes off the header 0, 1, 2 that pandas writes for an array, which would pass for a point."""
    if options.header is not None or table.named or len(table) < 2 or len(table.columns) < 2:
        return table
    first = ["".join(column.take(slice(1)).texts()) for column in table.columns]
    indexed = first[0] == ""
    if first[indexed:] != [str(number) for number in range(len(first) - indexed)]:
        return table
    rest = [column.take(slice(1, None)) for column in table.columns]
    numbers = (each.spread(value_numbers(each, decimal_mark(each, options), options), 0) for each in rest)
    whole = np.all([cells == np.rint(cells) for cells in numbers], axis=0)
    if not indexed and (whole.any() or len(table) * len(first) < 12):
        if len(first) > 3:
            raise InputError("the first row counts the columns from 0: give --header or --no-header")
        return table
    note = "the first row counts the columns from 0, and was taken for a header (--no-header keeps it)"
    names = column_names(first, len(first))
    named = [replace(column, name=name) for column, name in zip(rest, names, strict=True)]
    return Table(named, True, [*table.notes, note])


def _is_serial(table: Table, at: int, options: ReadOptions) -> bool:
    """Whether it has distinct whole numbers, and a name such as `id` or none, as from pandas or R.

    The values alone are not enough, since coordinates can be distinct too.
    """
    column = table.columns[at]
    if not table.named or not (ID_NAME.search(column.name) or column.name in ("col1", "Unnamed: 0")):
        return False
    try:
        numbers = np.sort(cell_numbers(column, options))
    except InputError:
        return False
    return bool((numbers == np.rint(numbers)).all() and np.diff(numbers).all())
