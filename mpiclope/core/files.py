"""Files on disk: all-or-nothing writes, and HDF5 files that say what they are."""

import atexit
import os
import re
import shutil
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from traceback import clear_frames, walk_tb
from typing import BinaryIO

import h5py

from mpiclope import __version__
from mpiclope.core.checksums import CheckedFile, WrittenFile
from mpiclope.core.errors import InputError, refusing
from mpiclope.core.signals import signals
from mpiclope.core.text import printable

FORMAT_VERSION = 2
_HOST = f"{zlib.crc32(os.fsencode(os.uname().nodename)):08x}"
_ABANDONED_SECONDS = 3600  # we cannot ask if a writer on another host lives, so it gets this long
_SIGNATURE = b"\x89HDF\r\n\x1a\n"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary name beside `path`, which takes its place once the block has written it in full."""
    target = Path(os.path.realpath(path))  # a link stays a link
    prefix = f".{target.name[:50]}"
    _remove_abandoned(target.parent, prefix)
    temporary = target.with_name(f"{prefix}.{_HOST}-{os.getpid()}-{uuid.uuid4().hex[:8]}.tmp")
    signals.unfinished.add(temporary)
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
        signals.unfinished.discard(temporary)


@contextmanager
def create_hdf5(path: Path, kind: str) -> Iterator[h5py.File]:
    """A new file of this kind: run, checkpoint, study and so on. Checksums cover all that is put in it."""
    with replacing(path) as temporary, _writing(temporary, "w") as file:
        file.attrs.update(kind=kind, format_version=FORMAT_VERSION, creator=f"mpiclope {__version__}")
        yield file


@contextmanager
def edit_hdf5(path: Path) -> Iterator[h5py.File]:
    """A copy of the file, which takes its place once the block has changed it."""
    check_hdf5(path)  # or the new checksums would vouch for old damage
    with replacing(path) as temporary:
        shutil.copyfile(path, temporary)
        with _writing(temporary, "r+") as file:
            yield file


@contextmanager
def open_hdf5(path: Path, *kinds: str, check_whole: bool = False) -> Iterator[h5py.File]:
    """A file that `create_hdf5` wrote, of one of these kinds if any is given. What is read is checked."""
    with refusing(f"cannot read {path}"), CheckedFile(path) as stream:
        if not (stream.seekable() and os.pread(stream.fileno(), len(_SIGNATURE), 0) == _SIGNATURE):
            raise InputError(f"{path} is not a stored result: give an .h5 file that mpiclope wrote")
        try:
            with _through(stream, "r") as file:
                stream.find_table(file)
                if check_whole:
                    stream.check_whole()
                _check_kind(path, file, kinds)
                yield file
        except Exception as error:
            if not (stream.damage or _is_from_hdf5(error)):
                raise
            cause = stream.damage or " ".join(map(str, error.args[:1])).partition("\n")[0]
            raise InputError(f"{path} is damaged: {printable(str(cause))}") from error
        if stream.damage:  # h5py may have passed over it
            raise InputError(f"{path} is damaged: {stream.damage}")


def check_hdf5(path: Path) -> None:
    """Refuses the file if any of it is damaged."""
    with open_hdf5(path, check_whole=True):
        pass


def _check_kind(path: Path, file: h5py.File, kinds: tuple[str, ...]) -> None:
    if "format_version" not in file.attrs or not isinstance(kind := file.attrs.get("kind"), str):
        raise InputError(f"{path} was not written by mpiclope")
    if kinds and kind not in kinds:
        raise InputError(f"{path} is a {printable(kind)} file, not a {' or '.join(kinds)} file")
    if file.attrs["format_version"] > FORMAT_VERSION:
        creator = printable(str(file.attrs.get("creator")))
        raise InputError(f"{path} needs a newer mpiclope: it was written by {creator}")


def _is_from_hdf5(error: Exception) -> bool:
    """h5py has no exception of its own, so only the place tells its complaints about a file from the rest."""
    if isinstance(error, MemoryError) or getattr(error, "errno", None):
        return False
    return any(frame.f_globals["__name__"].startswith("h5py") for frame, _ in walk_tb(error.__traceback__))


@contextmanager
def _writing(path: Path, mode: str) -> Iterator[h5py.File]:
    with WrittenFile(path, "x+" if mode == "w" else mode) as stream:
        try:
            with _through(stream, mode, libver=("v108", "v108")) as file:
                yield file
                stream.reserve_table(file)
            stream.fill_table()
        finally:
            if stream.failure:
                raise stream.failure


@contextmanager
def _through(stream: BinaryIO, mode: str, **options: object) -> Iterator[h5py.File]:
    """Through a file object, HDF5 takes no lock, which Lustre and NFS may refuse, and follows no link.

    It crashes at exit if it still holds that object when Python has gone.
    """
    try:
        file = h5py.File(stream, mode, **options)
    except BaseException as error:
        clear_frames(error.__traceback__)
        raise
    atexit.register(close := file.close)
    try:
        yield file
    finally:
        atexit.unregister(close)
        close()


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
