"""Opens an input, and cuts its text into chunks of whole rows that threads can parse side by side."""

import io
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
from xopen import xopen

from mpiclope.core.errors import InputError, refusing

MAX_ROW = 64 << 20  # bytes
CHUNK_SIZE = 4 << 20  # characters
_ADVICE = "if the file is text, name its encoding, as in --encoding cp1252 or --encoding utf-16"


class TextChunk(NamedTuple):
    data: bytes  # UTF-8, with \n after every line
    line: int  # the number of its first line
    lines: int


@contextmanager
def opened(name: str) -> Iterator[Any]:
    """The decompressed bytes of a file or of standard input. Errors in the `with` get the input's name."""
    label = "standard input" if name == "-" else name
    with refusing(f"cannot read {label}"), ExitStack() as stack:
        source = sys.stdin if name == "-" else stack.enter_context(Path(name).open("rb"))
        # xopen trusts a suffix over the content, so it gets a file without a name. With threads it
        # may start another process, which is unsafe under MPI.
        nameless = stack.enter_context(open(source.fileno(), "rb", closefd=False))
        try:
            yield stack.enter_context(xopen(nameless, "rb", threads=0))
        except InputError as error:
            raise InputError(f"{label}: {error}") from None


@contextmanager
def decompressing() -> Iterator[None]:
    """Goes round each read of an `opened` stream, because the decompressors' errors have no common class."""
    try:
        yield
    except (OSError, UnicodeError, MemoryError):
        raise
    except Exception as error:
        raise OSError(str(error)) from error


def is_plain_file(stream: Any) -> bool:
    """Whether an `opened` stream is neither compressed nor a pipe."""
    return isinstance(getattr(stream, "raw", None), io.FileIO) and stream.seekable()


class TextReader:
    """Decoded text whose first lines can be looked at, and skipped, before the rest is cut into chunks."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._line = 1
        self._pending = b""
        self._ended = False
        self._read(CHUNK_SIZE)
        # An encoding that the user names, such as utf-8 or utf-16-le, keeps the byte-order mark.
        self._pending = self._pending.removeprefix("\ufeff".encode())

    def head(self, size: int = 1 << 16, lines: int = 50) -> list[str]:
        """The whole lines in the first `size` bytes. The size is doubled until it holds `lines` lines."""
        while self._pending.count(b"\n", 0, size) < lines and size < MAX_ROW // 8:
            size *= 2
            if len(self._pending) < size:
                self._read(size)
        while b"\n" not in self._pending and not self._ended:
            self._read_on()
        end = max(self._pending.rfind(b"\n", 0, size), self._pending.find(b"\n")) + 1
        return [line.decode() for line in io.BytesIO(self._pending[:end]).readlines()]

    def skip(self, lines: int) -> None:
        self._pending = self._pending.split(b"\n", lines)[lines]
        self._line += lines

    def chunks(self, separator: str | None, size: int = CHUNK_SIZE) -> Iterator[TextChunk]:
        """The rest of the text. If a `separator` is given, no chunk ends inside a quoted field."""
        separators = (" \t" if separator == " " else separator or "").encode()
        while self._pending or not self._ended:
            if len(self._pending) < size:
                self._read(size)
            end = self._pending.rfind(b"\n") + 1
            while separators and (quote := _open_quote(self._pending, end, separators)) is not None:
                end = self._pending.rfind(b"\n", 0, quote) + 1
            if end:
                data, self._pending = self._pending[:end], self._pending[end:]
                lines = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
                yield TextChunk(data, self._line, lines)
                self._line += lines
            elif self._pending and self._ended:
                raise InputError(f"line {self._line:,} opens a quote that is never closed")
            else:
                self._read_on()

    def _read_on(self) -> None:
        if len(self._pending) > MAX_ROW:
            limit = f"the limit of {MAX_ROW >> 20} MB"
            raise InputError(f"line {self._line:,} is over {limit}, or leaves a quote open")
        self._read(CHUNK_SIZE)

    def _read(self, size: int) -> None:
        if self._ended:
            return
        try:
            with decompressing():
                text = self._file.read(size)
            self._pending += (data := text.encode())
        except UnicodeDecodeError as error:
            encoding = self._file.encoding.upper().removesuffix("-SIG")
            byte = f"a byte ({error.object[error.start]:#x}) that is not {encoding}"
            raise InputError(f"{_place_of_bad_byte(self._file)} has {byte}: {_ADVICE}") from None
        except UnicodeError as error:
            raise InputError(f"the text is not {self._file.encoding} ({error}): check --encoding") from None
        if b"\0" in data:  # UTF-16 without a byte-order mark is often valid UTF-8, and would be misread
            line = self._line + self._pending.count(b"\n", 0, self._pending.index(b"\0"))
            raise InputError(f"line {line:,} has a NUL byte: {_ADVICE}")
        self._ended = len(text) < size
        if self._ended and self._pending and not self._pending.endswith(b"\n"):
            self._pending += b"\n"


def _place_of_bad_byte(file: TextIO) -> str:
    """A failed read does not say how far it got, so the file is read again by lines. A pipe cannot be."""
    line = 0
    with suppress(OSError):
        try:
            with decompressing():
                file.seek(0)
                for _ in file:
                    line += 1
        except UnicodeDecodeError as error:
            before = error.object[: error.start].decode(error.encoding, "ignore")
            return f"line {line + len(f'{before}.'.encode().splitlines()):,}"
    return "it"


def _open_quote(data: bytes, end: int, separators: bytes) -> int | None:
    """Where the quote is that is still open at `end`, if one is.

    An odd run of quotes at the start of a field opens or closes one. Anywhere else it closes one or
    is a plain character (12" pizza), so none is open after it and the search can stop there.
    """
    toggles = []
    while (last := data.rfind(b'"', 0, end)) >= 0:
        end = last
        while end and data[end - 1] == ord('"'):
            end -= 1
        if (last - end) % 2 == 0:
            before = end
            while before and data[before - 1] == ord(" ") and b" " not in separators:
                before -= 1
            if before and data[before - 1] not in separators + b"\n":
                break
            toggles.append(end)
    return toggles[0] if len(toggles) % 2 else None
