"""Numeric input: tables through the common readers, and matrices from .npy and HDF5 files."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import h5py
import numpy as np

from mpiclope.dataset import Source
from mpiclope.errors import InputError
from mpiclope.readers.codebook import Codebook, Field, Role
from mpiclope.readers.columns import Column, Table, column_names, counted, listed, shown
from mpiclope.readers.files import read_table, sources
from mpiclope.readers.items import with_stored
from mpiclope.readers.numbers import cell_numbers
from mpiclope.readers.options import NO_OPTIONS, ReadOptions
from mpiclope.readers.python import to_table
from mpiclope.readers.roles import ID_NAME, given_roles, stored_columns
from mpiclope.readers.vocabulary import classes, identifier

LARGEST, SMALLEST = 1e100, 1e-100  # of the largest value, so that squares and their sums fit a float64
_HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf", ".he5")


@dataclass(frozen=True)
class Description:
    """All that is kept of an input."""

    codebook: Codebook  # with no items: what each column is for, and how the file was read
    sources: list[Source] = field(default_factory=list)
    truth: Column | None = None
    identifiers: list[Column] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of_matrix(cls, width: int, names: Sequence[str] = ()) -> "Description":
        fields = [Field(name, "numeric") for name in column_names(names, width)]
        return cls(Codebook(ReadOptions("table"), [], None, fields, len(names) > 0))

    @property
    def axes(self) -> list[str]:
        """The names of the columns that are clustered."""
        return [column.name for column in self.codebook.fields if column.role == "numeric"]


def read_points(
    paths: Sequence[str],
    options: ReadOptions = NO_OPTIONS,
    *,
    dataset: str | None = None,
    known: Description | None = None,
) -> tuple[np.ndarray, Description]:
    """The files' rows, one file after the other. With `known`, its columns in its order."""
    options = with_stored(replace(options, format="table"), known.codebook if known else None)
    suffixes = [Path(path).suffix.lower() for path in paths]
    if dataset and not set(suffixes) & set(_HDF5_SUFFIXES):
        raise InputError(f"--dataset is for an HDF5 file, named {' or '.join(_HDF5_SUFFIXES[:2])}")
    if not set(suffixes) & {".npy", *_HDF5_SUFFIXES}:
        values, about = _from_table(read_table(paths, options), options, known)
    else:
        values = _read_matrices(paths, dataset)
        about = Description.of_matrix(values.shape[1])
        if options.columns or (known and len(known.axes) != values.shape[1]):
            values, about = _from_table(to_table(values), options, known)
    check_values(values, about.axes)
    return values, replace(about, sources=sources(paths))


def check_values(values: np.ndarray, axes: Sequence[str], row: str = "row") -> None:
    if not values.size:
        raise InputError("there are no points: the input has no rows, or no column to cluster")
    largest = max(values.max(), -values.min())
    if not largest <= LARGEST:
        at, axis = divmod(int(np.argmin(np.abs(values) <= LARGEST)), values.shape[1])
        value = values[at, axis]
        fault = "the value is missing or NaN" if np.isnan(value) else f"{value:g} is beyond {LARGEST:g}"
        fault = "the value is infinity" if np.isinf(value) else fault
        raise InputError(f"{row} {at + 1:,}, column {shown(axes[axis])}: {fault}")
    if 0 < largest < SMALLEST:
        raise InputError(f"every value is below {SMALLEST:g}, too small to square: change their unit")


def check_start(points: np.ndarray, k: int, start: np.ndarray | None) -> None:
    if k > len(points):
        raise InputError(f"cannot make {counted(k, 'cluster')} of {counted(len(points), 'point')}")
    if start is not None and start.shape != (k, points.shape[1]):
        raise InputError(
            f"the starting centres are {len(start):,} x {start.shape[1]:,}, "
            f"but {counted(k, 'cluster')} of these points need {k:,} x {points.shape[1]:,}"
        )


def _from_table(
    table: Table, options: ReadOptions, known: Description | None
) -> tuple[np.ndarray, Description]:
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
    return values.T.copy(), Description(
        Codebook(options, [], None, fields, table.named),
        truth=next((classes(column, options) for role, column in beside if role == "truth"), None),
        identifiers=[identifier(column) for role, column in beside if role == "id"],
        notes=notes,
    )


def _is_serial(table: Table, at: int, options: ReadOptions) -> bool:
    """Distinct whole numbers, under a name such as `id` or under none, as pandas and R write them.

    Values alone are no sign here: coordinates are distinct too.
    """
    column = table.columns[at]
    if not table.named or not (ID_NAME.search(column.name) or column.name in ("col1", "Unnamed: 0")):
        return False
    try:
        numbers = np.sort(cell_numbers(column, options))
    except InputError:
        return False
    return bool((numbers == np.rint(numbers)).all() and np.diff(numbers).all())


def _read_matrices(paths: Sequence[str], dataset: str | None) -> np.ndarray:
    parts = [_read_matrix(path, dataset) for path in paths]
    for path, part in zip(paths, parts, strict=True):
        if part.shape[1] != parts[0].shape[1]:
            raise InputError(f"{path} has {counted(part.shape[1], 'column')}, unlike {paths[0]}")
    return np.concatenate(parts) if parts[1:] else parts[0]


def _read_matrix(path: str, dataset: str | None) -> np.ndarray:
    """A 1-D array is one column."""
    try:
        with Path(path).open("rb") as file:
            if Path(path).suffix.lower() in _HDF5_SUFFIXES:
                with h5py.File(file) as stored:
                    array = np.asarray(_find_dataset(stored, dataset)[()])
            elif Path(path).suffix.lower() == ".npy":
                array = np.lib.format.read_array(file)
            else:
                raise InputError("a table cannot be joined to .npy or HDF5 input")
    except (OSError, ValueError, EOFError, MemoryError) as error:
        reason = getattr(error, "strerror", None) or str(error).splitlines()[0]
        raise InputError(f"cannot read {path}: {reason}") from error
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2):
        raise InputError(
            f"{path} holds a {array.ndim}-D array of {array.dtype.name}, not a matrix of numbers"
        )
    return np.ascontiguousarray(array if array.ndim == 2 else array[:, None], np.float64)


def _find_dataset(file: h5py.File, name: str | None) -> h5py.Dataset:
    """The named one, or else the only matrix, or else the only vector. Of a k-means run, its centres."""
    if name is None and "format_version" in file.attrs and "kind" in file.attrs:
        if file.attrs["kind"] != "kmeans":
            raise InputError(f"it is a {file.attrs['kind']} file, and holds no points")
        name = "centres"
    if name is not None and isinstance(file.get(name), h5py.Dataset):
        return file[name]
    paths: list[str] = []
    file.visit(paths.append)
    arrays = [path for path in paths if isinstance(file[path], h5py.Dataset) and file[path].ndim in (1, 2)]
    choices = [path for path in arrays if file[path].ndim == 2] or arrays
    if name is None and len(choices) == 1:
        return file[choices[0]]
    cause = f"there is no data set {shown(name)}" if name else "--dataset must name the points"
    raise InputError(f"{cause}; it has {listed(choices) or 'no matrix'}")
