"""Opens an input, and decodes its text."""

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
from xopen import xopen

from mpiclope.core.errors import InputError, refusing
from mpiclope.readers.limits import LONG_ROW, MAX_ROW

CHUNK_SIZE = 2 << 20  # characters
HEAD_SIZE, HEAD_LINES = 1 << 16, 50
_ADVICE = "if the file is text, name its encoding, as in --encoding cp1252 or --encoding utf-16"


class TextChunk(NamedTuple):
    data: bytes  # UTF-8, with \n after every line
    first_line: Callable[[], int]  # in the middle of a file it must be counted, so only an error asks for it
    is_last: bool


class LineError(InputError):
    """Its arguments are a line of a chunk, counted from 0, and what is wrong with that line."""


@contextmanager
def counting_from(first_line: Callable[[], int]) -> Iterator[None]:
    try:
        yield
    except LineError as error:
        raise InputError(f"line {first_line() + error.args[0]:,} {error.args[1]}") from None


def label_of(name: str) -> str:
    return "standard input" if name == "-" else name


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Errors in the `with` get the input's name."""
    label = label_of(name)
    with refusing(f"cannot read {label}"):
        try:
            yield
        except InputError as error:
            raise InputError(f"{label}: {error}") from None


def open_bytes(name: str, stack: ExitStack) -> Any:
    """The decompressed bytes of a file or of standard input, which `stack` closes."""
    source = sys.stdin if name == "-" else stack.enter_context(Path(name).open("rb"))  # noqa: SIM115
    # xopen trusts a suffix over the content, so it gets a file without a name. With threads it
    # may start another process, which is unsafe under MPI.
    nameless = stack.enter_context(open(source.fileno(), "rb", closefd=False))  # noqa: SIM115
    return stack.enter_context(xopen(nameless, "rb", threads=0))


@contextmanager
def decompressing() -> Iterator[None]:
    """Goes round each read of `open_bytes`, because the decompressors' errors have no common class."""
    try:
        yield
    except (OSError, UnicodeError, MemoryError):
        raise
    except Exception as error:
        raise OSError(str(error)) from error


def is_plain_file(stream: Any) -> bool:
    """Whether a stream from `open_bytes` is neither compressed nor a pipe."""
    return isinstance(getattr(stream, "raw", None), io.FileIO) and stream.seekable()


def decoded(stream: Any, encoding: str) -> TextIO:
    """A bad byte is escaped, since a failed read would not say where it is. `TextReader` then refuses it."""
    return io.TextIOWrapper(stream, encoding, "surrogateescape")


class TextReader:
    """Decoded text whose first lines can be looked at, and skipped, before the rest is read."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self.line = 1
        self._pending = b""
        self._ended = False
        self._read(HEAD_SIZE)
        # An encoding that the user names, such as utf-8 or utf-16-le, keeps the byte-order mark.
        self._pending = self._pending.removeprefix("\ufeff".encode())

    def head(self, size: int = 0) -> list[str]:
        """The whole lines in the first `size` bytes. The size is doubled until it holds enough lines."""
        size = size or HEAD_SIZE
        self._read(size - len(self._pending))
        while self._pending.count(b"\n", 0, size) < HEAD_LINES and size < MAX_ROW // 4:
            size *= 2
            self._read(size - len(self._pending))
        while b"\n" not in self._pending and not self._ended:
            self._read_on(len(self._pending))
        end = max(self._pending.rfind(b"\n", 0, size), self._pending.find(b"\n")) + 1
        return [line.decode() for line in io.BytesIO(self._pending[:end]).readlines()]

    def skip(self, lines: int) -> None:
        while lines and (step := min(lines, len(self.head()))):
            self._pending = self._pending.split(b"\n", step)[step]
            self.line, lines = self.line + step, lines - step

    def _read_on(self, row_size: int) -> None:
        if row_size > MAX_ROW:
            raise InputError(f"line {self.line:,} {LONG_ROW}")
        self._read(CHUNK_SIZE)

    def _read(self, size: int) -> None:
        if self._ended or size <= 0:
            return
        try:
            with decompressing():
                text = self._file.read(size)
            self._pending += (data := text.encode())
        except UnicodeEncodeError as error:
            line = self.line + self._pending.count(b"\n") + text.count("\n", 0, error.start)
            encoding = self._file.encoding.upper().removesuffix("-SIG")
            raise InputError(f"line {line:,} {bad_byte(ord(text[error.start]) % 256, encoding)}") from None
        except UnicodeError as error:
            raise InputError(f"the text is not {self._file.encoding} ({error}): check --encoding") from None
        if b"\0" in data:
            with counting_from(lambda: self.line):
                refuse_nul(self._pending)
        self._ended = len(text) < size
        if self._ended and self._pending and not self._pending.endswith(b"\n"):
            self._pending += b"\n"


def count_lines(data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def bad_byte(byte: int, encoding: str) -> str:
    return f"has a byte ({byte:#x}) that is not {encoding}: {_ADVICE}"


def refuse_nul(data: bytes) -> None:
    """UTF-16 without a byte-order mark is often valid UTF-8, and would be misread."""
    if (at := data.find(b"\0")) >= 0:
        raise LineError(data.count(b"\n", 0, at), f"has a NUL byte: {_ADVICE}")
