"""Parses one chunk of delimited text with pyarrow, as columns or as rows of any length."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import chain

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from mpiclope.core.text import counted
from mpiclope.data.arrays import code_type, filled, text_array, text_buffers, to_numpy
from mpiclope.data.columns import Baskets, Column
from mpiclope.readers.formats.typed_columns import from_numbers
from mpiclope.readers.guessing.sample import python_rows
from mpiclope.readers.limits import LONG_FIELD, MAX_FIELD
from mpiclope.readers.streams import LineError, count_lines

_ROW_END = "\0"  # no cell can hold it, because `TextReader` refuses NUL
_SWALLOWED_FIELDS = 8  # a judgement: so many separators in step with the table are no chance


class CellType:
    CODED = pa.dictionary(pa.int32(), pa.large_string())  # for cells that recur
    PLAIN = pa.large_string()  # for cells that mostly differ
    SHORT = pa.large_binary()  # for codes of one character
    MEASURE = pa.float64()
    UNUSED = pa.null()  # the cells are not converted, and all read as missing


def parse_columns(
    data: bytes,
    separator: str,
    types: Sequence[pa.DataType],
    needed: int,
    width: int,
    markers: frozenset[str],
) -> list[Column]:
    """The first `width` columns. A row must have `needed` fields, and any beyond `width` must be empty."""
    if not _has_spaced_quotes(data, separator):
        for attempt in (types, _as_text(types))[: 1 + (CellType.MEASURE in types)]:
            with suppress(pa.ArrowInvalid):
                columns = _columns(data, separator, attempt, markers)
                if columns and not any(any(column.texts()) for column in columns[width:]):
                    return columns[:width]
    rows = []
    for line, row in _rows_of(data, separator):
        is_whole = len(row) >= needed and not any(row[width:])
        if (is_whole and any(row)) or (len(row) > 1 and not any(row)):
            rows.append((row + [""] * width)[:width])
        elif any(row) and not re.match(r"#( |$)" if row[1:] else "#", row[0]):
            raise wrong_width(line, len(row), needed)
    if not rows:
        return [Column.filled_with("", "", 0)] * width
    return _columns(_written(rows, separator), separator, _as_text(types[:width]), markers)


def wrong_width(line: int, fields: int, expected: int) -> LineError:
    advice = "mend it, or give --skip-rows if it is a title, or --format baskets if rows may differ"
    return LineError(line, f"has {counted(fields, 'field')}, where the table has {expected}: {advice}")


def refuse_swallowed_rows(
    data: bytes, n_rows: int, columns: list[Column], separator: str, width: int
) -> None:
    """A stray quote makes one field of the rows up to the next. Unlike prose, they look like rows."""
    if b'"' not in data or n_rows + 2 >= count_lines(data):
        return

    def is_swallowed(text: str) -> bool:
        inner = text.split("\n")[1:-1]
        whole = sum(line.count(separator) == width - 1 or width == 1 for line in inner)
        return whole >= max(0.8 * len(inner), 2, _SWALLOWED_FIELDS / max(width - 1, 1))

    texts = (
        c.values.to_pylist() for c in columns if c.is_text and (text_buffers(c.values)[1] == ord("\n")).any()
    )
    if any(len(c.values) == 0 for c in columns) or any(map(is_swallowed, chain.from_iterable(texts))):
        for line, row in _rows_of(data, separator):
            if cell := next((cell for cell in row if "\n" in cell and is_swallowed(cell)), ""):
                raise LineError(
                    line, f"has a stray quote, which makes one field of {len(cell.splitlines()):,} lines"
                )


def _as_text(types: Sequence[pa.DataType]) -> list[pa.DataType]:
    return [CellType.PLAIN if kind == CellType.MEASURE else kind for kind in types]


def _columns(
    data: bytes, separator: str, types: Sequence[pa.DataType], markers: frozenset[str], **syntax: object
) -> list[Column]:
    names = list(map(str, range(len(types))))
    wanted = {name: kind for name, kind in zip(names, types, strict=True) if kind != CellType.UNUSED}
    table = arrow_csv.read_csv(
        pa.py_buffer(data),
        arrow_csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
        arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True, **syntax),
        arrow_csv.ConvertOptions(
            column_types=wanted, include_columns=list(wanted), null_values=list(markers), check_utf8=False
        ),
    )
    if not len(table):
        return []
    cells = iter(table.combine_chunks().to_batches()[0].columns)
    unused = Column.filled_with("", "", len(table))
    return [_column(next(cells), data, separator) if name in wanted else unused for name in names]


def _column(cells: pa.Array, data: bytes, separator: str) -> Column:
    if cells.type == CellType.MEASURE:
        numbers = filled(cells, np.nan)
        if np.count_nonzero(np.isnan(numbers)) > cells.null_count:
            raise pa.ArrowInvalid("the text `nan` is a value")
        return from_numbers("", numbers)
    if cells.type == CellType.SHORT:
        if (column := _short_column(cells)) is not None:
            return column
        cells = cells.view(CellType.PLAIN).dictionary_encode()
    values = cells if cells.type == CellType.PLAIN else cells.dictionary
    if np.diff(text_buffers(values)[0]).max(initial=0) > MAX_FIELD:
        list(_rows_of(data, separator))  # raises an error that names the exact line
        raise LineError(0, f"or a later one has {LONG_FIELD}")
    if cells.type == CellType.PLAIN:
        return Column("", np.arange(len(cells), dtype=np.int32), values, distinct=False)
    return Column("", to_numpy(cells.indices).astype(code_type(len(values))), values)


def _short_column(cells: pa.Array) -> Column | None:
    """Codes cells of one byte without hashing them. Returns None if any cell has another length."""
    offsets, letters = text_buffers(cells)
    if len(letters) != len(cells) or (offsets[1:] == offsets[:-1]).any():
        return None
    text = letters.tobytes()
    used = bytes(letter for letter in range(letters.min(), letters.max() + 1) if letter in text)
    table, values = _coding(used)
    return Column("", np.frombuffer(text.translate(table), np.int8), values)


@lru_cache(256)
def _coding(letters: bytes) -> tuple[bytes, pa.Array]:
    """Most chunks and many columns have the same letters."""
    return bytes.maketrans(letters, bytes(range(len(letters)))), text_array(list(letters.decode()))


def parse_rows(data: bytes, separator: str, quoted: bool = True) -> Baskets:
    """A row for each line, blank ones too. A space stands for any run of spaces and tabs.

    pyarrow takes only rows of one length. So it is given one field a line, and a marker after each row.
    """
    if not data:
        return Baskets.of_rows([])
    if quoted and _has_spaced_quotes(data, separator):
        data = _written([row for _, row in _rows_of(data, separator)], separator)
    breaks = b" \t" if separator == " " else separator.encode()
    marker = f"\n{_ROW_END}\n"
    data = data.replace(b"\n", marker.encode()).translate(bytes.maketrans(breaks, b"\n" * len(breaks)))
    syntax = {"ignore_empty_lines": separator == " ", "quote_char": quoted and '"'}
    (cells,) = _columns(data, separator, [CellType.CODED], frozenset(), **syntax)
    if quoted and b'"' in data:
        texts = (text.split(marker) for text in cells.values.to_pylist())
        values = ["\n".join(line.replace("\n", separator) for line in lines) for lines in texts]
        cells = replace(cells, values=text_array(values))
    offsets, text = text_buffers(cells.values)
    end = int(np.searchsorted(offsets, text.argmin(), "right")) - 1
    is_end = cells.codes == end
    ends = np.flatnonzero(is_end)
    codes = cells.codes.compress(~is_end)
    codes -= codes > end
    values = pa.concat_arrays([cells.values[:end], cells.values[end + 1 :]])
    return Baskets(np.concatenate(([0], ends - np.arange(len(ends)))), Column("item", codes, values))


def _has_spaced_quotes(data: bytes, separator: str) -> bool:
    """Whether a space precedes an opening quote, which pyarrow would then take for plain text."""
    if separator == " " or b'"' not in data:
        return False
    text = np.frombuffer(data, np.uint8)
    if not ((text[:-1] == ord(" ")) & (text[1:] == ord('"'))).any():  # faster than `b' "' in data`
        return False
    return bool(re.search(re.escape(separator.encode()) + b' +"', data) or re.search(b'\n +"', b"\n" + data))


def _rows_of(data: bytes, separator: str) -> Iterator[tuple[int, list[str]]]:
    return python_rows(list(io.StringIO(data.decode())), separator)


def _written(rows: Sequence[Sequence[str]], separator: str) -> bytes:
    file = io.StringIO()
    csv.writer(file, delimiter=separator, lineterminator="\n").writerows(rows)
    return file.getvalue().encode()
