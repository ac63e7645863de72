"""Reads matrices of numbers from .npy and HDF5 files."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from mpiclope.core import checksums
from mpiclope.core.errors import InputError
from mpiclope.core.files import check_hdf5
from mpiclope.core.text import listed, shown
from mpiclope.readers.limits import check_growth
from mpiclope.readers.opened import Piece
from mpiclope.readers.parallel.dealing import row_ranges

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf", ".he5")
PIECE_CELLS = 1 << 21


def matrix_pieces(path: str, dataset: str | None) -> tuple[int, list[Piece]]:
    """The number of columns, and pieces that give float64 matrices. A 1-D array is one column."""
    with _array(path, dataset) as array:
        if array.dtype.kind not in "biuf" or array.ndim not in (1, 2):
            raise InputError(
                f"it holds a {array.ndim}-D array of {array.dtype.name}, not a matrix of numbers"
            )
        if isinstance(array, h5py.Dataset):
            check_growth(array.size, _stored_bytes(array), "numbers")
        n_rows, width = (*array.shape, 1)[:2]
    return width, row_ranges(n_rows, max(PIECE_CELLS // max(width, 1), 1), partial(_read, path, dataset))


def _read(path: str, dataset: str | None, block: slice) -> np.ndarray:
    with _array(path, dataset) as array:
        rows = np.array(array[block], np.float64, order="C")
    return rows if rows.ndim == 2 else rows[:, None]


@contextmanager
def _array(path: str, dataset: str | None) -> Iterator[Any]:
    try:
        Path(path).open("rb").close()  # for the system's own words on a failure
        if Path(path).suffix.lower() in HDF5_SUFFIXES:
            with h5py.File(path, locking="best-effort") as file:  # by name, or it would follow no link
                if "format_version" in file.attrs and checksums.KEY in file:
                    check_hdf5(Path(path))
                yield _find_dataset(file, dataset)
        elif Path(path).suffix.lower() == ".npy":
            yield np.lib.format.open_memmap(path, "r")
        else:
            raise InputError("a table cannot be joined to .npy or HDF5 input")
    except (OSError, ValueError, EOFError, RuntimeError, KeyError) as error:  # h5py raises the last two
        reason = getattr(error, "strerror", None) or str(error).splitlines()[0]
        raise InputError(f"cannot read {path}: {reason}") from error


def _stored_bytes(array: h5py.Dataset) -> int:
    """HDF5 would fill in zeros for a source of a virtual data set that is absent."""
    if not array.is_virtual:
        return array.id.get_storage_size()
    total, own = 0, Path(array.file.filename)
    for _, name, inner, _ in array.virtual_sources():
        with _array(str(own if name == "." else own.parent / name), inner) as source:
            total += _stored_bytes(source)
    return total


def _find_dataset(file: h5py.File, name: str | None) -> h5py.Dataset:
    """The named one, or else the only matrix, or else the only vector. Of a k-means run, its centres."""
    if name is None and "format_version" in file.attrs and "kind" in file.attrs:
        if file.attrs["kind"] != "kmeans":
            raise InputError(f"it is a {file.attrs['kind']} file, and holds no points")
        name = "centres"
    if name is not None and isinstance(file.get(name), h5py.Dataset):
        return file[name]
    paths: list[str] = []
    file.visit_links(paths.append)
    arrays = [
        path for path in paths if isinstance(file.get(path), h5py.Dataset) and file[path].ndim in (1, 2)
    ]
    choices = [path for path in arrays if file[path].ndim == 2] or arrays
    if name is None and len(choices) == 1:
        return file[choices[0]]
    cause = f"there is no data set {shown(name)}" if name else "--dataset must name the points"
    raise InputError(f"{cause}; it has {listed(choices) or 'no matrix'}")
