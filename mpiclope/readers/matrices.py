"""Reads matrices of numbers from .npy and HDF5 files."""

from collections.abc import Sequence
from pathlib import Path

import h5py
import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.core.text import counted, listed, shown

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf", ".he5")


def read_matrices(paths: Sequence[str], dataset: str | None) -> np.ndarray:
    parts = [_read_matrix(path, dataset) for path in paths]
    for path, part in zip(paths, parts, strict=True):
        if part.shape[1] != parts[0].shape[1]:
            raise InputError(f"{path} has {counted(part.shape[1], 'column')}, unlike {paths[0]}")
    return np.concatenate(parts) if parts[1:] else parts[0]


def _read_matrix(path: str, dataset: str | None) -> np.ndarray:
    """A 1-D array is one column."""
    try:
        with Path(path).open("rb") as file:
            if Path(path).suffix.lower() in HDF5_SUFFIXES:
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
