"""What every kind of record does with its HDF5 file."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Generic, TypeVar

import h5py
import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.core.files import open_hdf5

T = TypeVar("T")
_LEAST_CHUNK, _MOST_CHUNK = 1 << 10, 1 << 16  # elements


class Keys(Generic[T]):
    """The keys that files have for the fields of one type, in the order in which JSON lists have them.

    Users' files hold these keys, so they never change. After renaming a field, write "key:new_name".
    """

    def __init__(self, kind: Callable[..., T], keys: str) -> None:
        self.kind = kind
        self.fields = {word.split(":")[0]: word.split(":")[-1] for word in keys.split()}

    def of(self, record: T) -> dict[str, Any]:
        return {key: getattr(record, field) for key, field in self.fields.items()}

    def list_of(self, record: T) -> list[Any]:
        return list(self.of(record).values())

    def columns_of(self, records: Sequence[T]) -> dict[str, list[Any]]:
        return {key: [getattr(record, field) for record in records] for key, field in self.fields.items()}

    def build(self, stored: Mapping[str, Any], **others: Any) -> T:
        """A field whose key is absent gets its default. `others` are fields that are stored elsewhere."""
        return self.kind(
            **{name: stored[key] for key, name in self.fields.items() if key in stored}, **others
        )

    def from_list(self, values: Sequence[Any]) -> T:
        return self.build(dict(zip(self.fields, values, strict=True)))

    def from_columns(self, group: h5py.Group) -> list[T]:
        return list(map(self.from_list, zip(*(group[key][:].tolist() for key in self.fields), strict=True)))


@contextmanager
def open_record(path: Path, kind: str, check_whole: bool = False) -> Iterator[h5py.File]:
    """Reports the file as damaged if the block finds a key missing or a value wrong."""
    with open_hdf5(path, kind, check_whole=check_whole) as file:
        try:
            yield file
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"{path} is damaged: {error.args[0]}") from error


def append(group: h5py.Group, key: str, values: np.ndarray, dtype: Any = None) -> int:
    """Lengthens a data set, which the first call creates. Returns the length that it had."""
    if key not in group:
        chunk = min(max(len(values), _LEAST_CHUNK), _MOST_CHUNK)
        group.create_dataset(key, (0,), dtype or values.dtype, maxshape=(None,), chunks=(chunk,))
    stored = group[key]
    stored.resize(((before := len(stored)) + len(values),))
    stored[before:] = values
    return before


def arrays(group: h5py.Group) -> dict[str, np.ndarray]:
    return {key: values[...] for key, values in group.items() if isinstance(values, h5py.Dataset)}


def attributes(group: h5py.Group) -> dict[str, Any]:
    """As plain Python values."""
    return {key: np.asarray(value).tolist() for key, value in group.attrs.items()}
