"""Where results go. Paths are checked before the work starts, so that none of it is lost."""

import io
import itertools
import os
import re
import stat
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

from mpiclope.core import launcher
from mpiclope.core.errors import InputError, refusing
from mpiclope.core.signals import signals
from mpiclope.core.text import printable_lines

STANDARD_STREAM = "-"
Location = str | Path
_FORMAT_BY_START = {b"\x89HDF": "HDF5", b"PAR1": "Parquet", b"\x1f\x8b": "gzip", b"%PDF": "PDF"}
_FORMAT_BY_SUFFIX = {
    ".h5": "HDF5",
    ".hdf5": "HDF5",
    ".parquet": "Parquet",
    ".pq": "Parquet",
    ".gz": "gzip",
    ".pdf": "PDF",
}
_RUNS = ("run", "kmeans")  # kinds that may replace each other


def output_stem(source: Location) -> str:
    """zoo, for data/zoo.csv.gz."""
    name = re.sub(r"\.(gz|bz2|xz|zst)$", "", Path(source).name)
    return "stdin" if name == STANDARD_STREAM else Path(name).stem


def default_output(source: Location, suffix: str) -> Path:
    """A name in the current folder after the input's, which no file has: zoo.h5, then zoo-2.h5."""
    stem = output_stem(source)
    names = itertools.chain([f"{stem}{suffix}"], (f"{stem}-{n}{suffix}" for n in itertools.count(2)))
    return next(Path(name) for name in names if not os.path.lexists(name))


def save_as_new(save: Callable[[Path], None], source: Location, suffix: str) -> Path:
    """Saves to the `default_output`, even if other jobs are taking such names at this moment."""
    while True:
        path = default_output(source, suffix)
        with refusing(f"cannot write {path}"):
            try:
                path.touch(exist_ok=False)
            except FileExistsError:
                continue
        signals.unfinished.add(path)
        try:
            save(path)
        except BaseException:
            path.unlink()
            raise
        finally:
            signals.unfinished.discard(path)
        return path


@contextmanager
def standard_output() -> Iterator[BinaryIO]:
    """For UTF-8 text. What may be a terminal gets no control characters; a launcher hides whether it is."""
    with _standard_output() as stream:
        yield cast(BinaryIO, _Terminal(stream)) if stream.isatty() or launcher.is_launched() else stream


def print_text(text: str) -> None:
    """To standard output. A character that its encoding lacks is spelled out as an escape."""
    with _standard_output() as stream:
        stream.write(f"{text}\n".encode(sys.stdout.encoding, "backslashreplace"))


class _Terminal(io.RawIOBase):
    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def writable(self) -> bool:
        return True

    def write(self, lines: Any) -> int:
        self._stream.write(printable_lines(lines := bytes(lines)))
        return len(lines)


@contextmanager
def _standard_output() -> Iterator[BinaryIO]:
    """It is no failure if the reader closes the pipe early, as `head` does."""
    try:
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails too
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"cannot write to standard output: {error.strerror}") from error


class Hdf5Output(NamedTuple):
    """An output that is an HDF5 file of this kind, whatever its name ends in."""

    path: Location | None
    kind: str


def check_outputs(
    outputs: Iterable[Hdf5Output | Location | None],
    inputs: Iterable[Location],
    is_ours: Callable[[Path], bool] = lambda _: False,
) -> None:
    """Refuses an output that cannot be written, or would cost the user a file. Skips None and `-`.

    It may replace only an empty file or one of its own kind, and no input or other output. A pipe hides which
    file feeds it, so then it may replace only our own HDF5 files, and those of which `is_ours` is sure.
    """
    inputs = list(inputs)
    sources, taken = {_file_key(source) for source in inputs} - {None}, set()
    for output in outputs:
        location, kind = output if isinstance(output, Hdf5Output) else (output, "")
        if location is None or str(location) == STANDARD_STREAM:
            continue
        if _file_key(path := Path(location)) in sources:
            raise InputError(f"cannot write {path}: it is an input")
        if path.parent.is_dir() and sources & set(map(_file_key, Path(os.path.realpath(path)).parents)):
            raise InputError(f"cannot write {path}: it would be among the files of an input folder")
        if os.path.realpath(path) in taken:
            raise InputError(f"cannot write two outputs to {path}")
        taken.add(os.path.realpath(path))
        with refusing(f"cannot write {path}"):
            _rehearse(path)
            if loss := _loss(path, kind, is_ours if any(map(_is_pipe, inputs)) else lambda _: True):
                raise OSError(f"{loss}; delete it first, or choose another name")


def _loss(path: Path, hdf5_kind: str, is_safe: Callable[[Path], bool]) -> str | None:
    """Why the file at this path must not be replaced, if there is a reason."""
    if not path.exists() or not path.stat().st_size:
        return None
    with path.open("rb") as file:
        head = file.read(4096)
    found = next((name for start, name in _FORMAT_BY_START.items() if head.startswith(start)), None)
    found = found or ("binary data" if b"\0" in head else "text")
    wanted = "HDF5" if hdf5_kind else _FORMAT_BY_SUFFIX.get(path.suffix.lower(), "text")
    if found != wanted:
        return f"it holds {found}, and not {wanted}"
    if found != "HDF5":
        return None if is_safe(path) else "it may be the file that is piped in"
    from mpiclope.core.files import open_hdf5

    try:
        with open_hdf5(path, *(_RUNS if hdf5_kind in _RUNS else filter(None, [hdf5_kind]))):
            return None
    except InputError as error:
        return str(error).replace(str(path), "it", 1)


def _rehearse(path: Path) -> None:
    """Raises OSError if a finished file could not, or should not, be renamed onto this path."""
    with suppress(FileNotFoundError):
        if not stat.S_ISREG(path.stat().st_mode):
            raise OSError("it is a folder" if path.is_dir() else "it is not a regular file")
        if not os.access(path, os.W_OK):
            raise OSError("it is read-only")
    with tempfile.TemporaryFile(dir=Path(os.path.realpath(path)).parent) as file:
        file.write(b"\0")  # only a real write shows a full disk or a quota


def _file_key(location: Location) -> tuple[int, int] | None:
    """A file's identity, by whatever name, link or redirection it is reached. None if there is no file."""
    status = _status(location)
    return status and (status.st_dev, status.st_ino)


def _is_pipe(location: Location) -> bool:
    """A launcher may hand on standard input through a socket."""
    status = _status(location)
    return status is not None and (stat.S_ISFIFO(status.st_mode) or stat.S_ISSOCK(status.st_mode))


def _status(location: Location) -> os.stat_result | None:
    try:
        return os.stat(sys.stdin.fileno() if str(location) == STANDARD_STREAM else location)  # noqa: PTH116
    except (OSError, ValueError):
        return None
