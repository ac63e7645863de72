"""Files on disk: all-or-nothing writes, and HDF5 files that say what they are."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import h5py

from mpiclope import __version__
from mpiclope.errors import InputError

FORMAT_VERSION = 1


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary name beside `path`, which takes its place once the block has written it in full."""
    target = Path(os.path.realpath(path))  # a link stays a link
    temporary = target.with_name(f".{target.name[:100]}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        yield temporary
        with temporary.open("rb") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {_reason(error)}") from error
    finally:
        with suppress(OSError):
            temporary.unlink()


@contextmanager
def create_hdf5(path: Path, kind: str) -> Iterator[h5py.File]:
    """A new file of this kind: run, checkpoint, study and so on."""
    # Lustre and NFS may refuse locks, and nobody else knows the temporary name.
    with replacing(path) as temporary, h5py.File(temporary, "w", locking=False) as file:
        file.attrs.update(kind=kind, format_version=FORMAT_VERSION, creator=f"mpiclope {__version__}")
        yield file


@contextmanager
def open_hdf5(path: Path, *kinds: str) -> Iterator[h5py.File]:
    """A file that `create_hdf5` wrote, of one of these kinds if any is given."""
    try:
        with h5py.File(path, "r", locking=False) as file:
            kind = file.attrs.get("kind")
            if kind is None or "format_version" not in file.attrs:
                raise InputError(f"{path} was not written by mpiclope")
            if kinds and kind not in kinds:
                raise InputError(f"{path} is a {kind} file, not a {' or '.join(kinds)} file")
            if file.attrs["format_version"] > FORMAT_VERSION:
                raise InputError(f"{path} needs a newer mpiclope: it was written by {file.attrs['creator']}")
            yield file
    except OSError as error:
        raise InputError(f"cannot read {path}: {_reason(error)}") from error


def _reason(error: OSError) -> str:
    return os.strerror(error.errno) if error.errno else str(error).splitlines()[0]
