"""Where results go. Paths are checked before the work starts, so that none of it is lost."""

import itertools
import os
import re
import stat
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from mpiclope.core.errors import InputError, refusing
from mpiclope.core.signals import signals

STANDARD_STREAM = "-"
Location = str | Path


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
    """Its bytes. It is no failure if the reader closes the pipe early, as `head` does."""
    try:
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails too
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"cannot write to standard output: {error.strerror}") from error


def print_text(text: str) -> None:
    """To standard output. A character that its encoding lacks is spelled out as an escape."""
    with standard_output() as stream:
        stream.write(f"{text}\n".encode(sys.stdout.encoding, "backslashreplace"))


def check_outputs(outputs: Iterable[Location | None], inputs: Iterable[Location]) -> None:
    """Refuses an output that is an input, another output, or cannot be written. Skips None and `-`."""
    sources = {_file_key(source) for source in inputs} - {None}
    taken: set[str] = set()
    for path in (Path(output) for output in outputs if output is not None and str(output) != STANDARD_STREAM):
        if _file_key(path) in sources:
            raise InputError(f"cannot write {path}: it is an input")
        if os.path.realpath(path) in taken:
            raise InputError(f"cannot write two outputs to {path}")
        taken.add(os.path.realpath(path))
        with refusing(f"cannot write {path}"):
            _rehearse(path)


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
    try:
        status = os.stat(sys.stdin.fileno() if str(location) == STANDARD_STREAM else location)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino
