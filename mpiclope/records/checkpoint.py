"""The checkpoint file: for each phase of a fit, a group of values and perhaps the rows' labels."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.core.files import create_hdf5, open_hdf5
from mpiclope.records import version_1
from mpiclope.records.hdf5 import append, attributes, open_record


class StoredCheckpoint(NamedTuple):
    """All but the labels. The phases are in the order in which they began."""

    version: int
    identity: str
    values: dict[str, dict[str, Any]]
    n_labels: dict[str, int]  # of the phases that have any


def save(
    path: Path, identity: str, values: dict[str, dict[str, Any]], labels: Iterable[tuple[str, np.ndarray]]
) -> None:
    """`labels` has blocks in the order of the rows, each with the name of its phase."""
    with create_hdf5(path, "checkpoint") as file:
        file.attrs["identity"] = identity
        phases = file.create_group("phases", track_order=True)
        for phase, kept in values.items():
            group = phases.create_group(phase)
            for key, value in kept.items():
                (group if np.ndim(value) else group.attrs)[key] = value
        for phase, block in labels:
            append(phases[phase], "labels", block, np.int32)


def load(path: Path) -> StoredCheckpoint | None:
    """Checks the whole file, so that reading its `labels` cannot fail while other ranks wait for them."""
    if not path.exists():
        return None
    try:
        with open_record(path, "checkpoint", check_whole=True) as file:
            if (version := int(file.attrs["format_version"])) == 1 and not version_1.is_sealed(path):
                raise ValueError("its bytes do not match its checksum")
            phases = _phases(file)
            values = {phase: _values(group) for phase, group in phases.items()}
            n_labels = {phase: len(group["labels"]) for phase, group in phases.items() if "labels" in group}
            return StoredCheckpoint(version, file.attrs["identity"], values, n_labels)
    except InputError as error:
        raise InputError(f"{error}; to start afresh, delete it or choose another output") from error


@contextmanager
def labels(path: Path, phase: str) -> Iterator[h5py.Dataset]:
    with open_hdf5(path) as file:
        yield _phases(file)[phase]["labels"]


def _phases(file: h5py.File) -> dict[str, h5py.Group]:
    return {"passes": file} if file.attrs["format_version"] == 1 else dict(file["phases"])


def _values(group: h5py.Group) -> dict[str, Any]:
    return attributes(group) | {key: group[key][()] for key in group if key != "labels"}
