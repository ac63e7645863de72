"""Files on disk: all-or-nothing writes, and HDF5 files that say what they are."""

import hashlib
import io
import os
import re
import shutil
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import h5py

from mpiclope import __version__
from mpiclope.core.errors import InputError, refusing

FORMAT_VERSION = 2
_HOST = f"{zlib.crc32(os.fsencode(os.uname().nodename)):08x}"
_ABANDONED_SECONDS = 3600  # we cannot ask if a writer on another host lives, so it gets this long
_SEAL_BYTES = hashlib.sha256().digest_size


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary name beside `path`, which takes its place once the block has written it in full."""
    target = Path(os.path.realpath(path))  # a link stays a link
    prefix = f".{target.name[:50]}"
    _remove_abandoned(target.parent, prefix)
    temporary = target.with_name(f"{prefix}.{_HOST}-{os.getpid()}-{uuid.uuid4().hex[:8]}.tmp")
    try:
        with refusing(f"cannot write {path}"):
            yield temporary
            _sync(temporary)
            with suppress(OSError):
                shutil.copymode(target, temporary)  # a private file stays private
            temporary.replace(target)
        with suppress(OSError):  # not every file system can sync a folder
            _sync(target.parent)
    finally:
        with suppress(OSError):
            temporary.unlink()


@contextmanager
def create_hdf5(path: Path, kind: str, *, sealed: bool = False) -> Iterator[h5py.File]:
    """A new file of this kind: run, checkpoint, study and so on. For `sealed`, see `is_sealed`."""
    with replacing(path) as temporary:
        with _writing(temporary, "w") as file:
            file.attrs.update(kind=kind, format_version=FORMAT_VERSION, creator=f"mpiclope {__version__}")
            yield file
        if sealed:
            with temporary.open("r+b") as written:
                written.write(hashlib.file_digest(written, "sha256").digest())


@contextmanager
def edit_hdf5(path: Path) -> Iterator[h5py.File]:
    """A copy of the file, which takes its place once the block has changed it."""
    with replacing(path) as temporary:
        shutil.copyfile(path, temporary)
        with _writing(temporary, "r+") as file:
            yield file


def is_sealed(path: Path) -> bool:
    """Whether the file ends in the SHA-256 of the rest, which shows damage that HDF5 itself would miss."""
    with refusing(f"cannot read {path}"):
        content = memoryview(path.read_bytes())
    return hashlib.sha256(content[:-_SEAL_BYTES]).digest() == content[-_SEAL_BYTES:]


@contextmanager
def open_hdf5(path: Path, *kinds: str) -> Iterator[h5py.File]:
    """A file that `create_hdf5` wrote, of one of these kinds if any is given."""
    with suppress(OSError):  # opening it will name the cause
        if Path(path).is_file() and not h5py.is_hdf5(path):
            raise InputError(f"{path} is not a stored result: give an .h5 file that mpiclope wrote")
    # Lustre and NFS may refuse locks.
    with refusing(f"cannot read {path}"), h5py.File(path, "r", locking=False) as file:
        kind = file.attrs.get("kind")
        if kind is None or "format_version" not in file.attrs:
            raise InputError(f"{path} was not written by mpiclope")
        if kinds and kind not in kinds:
            raise InputError(f"{path} is a {kind} file, not a {' or '.join(kinds)} file")
        if file.attrs["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} needs a newer mpiclope: it was written by {file.attrs['creator']}")
        yield file


class _PatientFile(io.FileIO):
    """Hides a failed write from HDF5, which crashes if it cannot close a file. `_writing` raises it later."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data)
        try:
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return whole.nbytes

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = error
            return 0


@contextmanager
def _writing(path: Path, mode: str) -> Iterator[h5py.File]:
    with _PatientFile(path, "x+" if mode == "w" else mode) as stream:
        try:
            with h5py.File(stream, mode) as file:
                yield file
        finally:
            if stream.failure:
                raise stream.failure


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _remove_abandoned(folder: Path, prefix: str) -> None:
    """Removes the temporary files of writers that were killed. Those of live writers stay."""
    pattern = re.compile(re.escape(prefix) + r"\.([0-9a-f]{8})-([0-9]{1,9})-[0-9a-f]{8}\.tmp")
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if writer := pattern.fullmatch(entry.name):
                with suppress(OSError):
                    idle = time.time() - entry.stat().st_mtime
                    if _has_ended(int(writer[2])) if writer[1] == _HOST else idle > _ABANDONED_SECONDS:
                        Path(entry).unlink()


def _has_ended(process: int) -> bool:
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        return True
    return False
