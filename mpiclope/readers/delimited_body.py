"""Reads the rows below the header of a delimited file, leaving out blank rows, totals and the like."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa

from mpiclope.core.errors import InputError
from mpiclope.core.text import counted
from mpiclope.data.codebook import Codebook
from mpiclope.data.columns import Baskets, Column, Table, column_names, find_columns
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.delimited_chunks import CellType, parse_columns, parse_rows, wrong_width
from mpiclope.readers.guessing.sample import Cells, Rows, usual_width
from mpiclope.readers.numbers import is_number
from mpiclope.readers.roles import given_roles
from mpiclope.readers.stacking import stack_baskets, stack_columns
from mpiclope.readers.streams import CHUNK_SIZE, TextChunk, TextReader
from mpiclope.readers.threads import in_threads

MAX_COLUMNS = 100_000
CHUNK_SIZE_PER_COLUMN = 1 << 14  # characters; each column of a chunk has a fixed cost to repay
_DECIMALS = re.compile(r"(-?\d+(\.\d+)?([eE][-+]?\d+)? )+")
_TOTAL = re.compile(r"(grand )?totals?:?", re.I)


def read_rows(text: TextReader, separator: str, comments: Sequence[bytes] = (b"# ",)) -> Baskets:
    """Rows of any length, without blank lines and lines that start with one of `comments`."""

    def parse(chunk: TextChunk) -> Baskets:
        for mark in (mark for mark in comments if mark[:1] in chunk.data):
            chunk = chunk._replace(data=re.sub(b"(?m)^" + mark + b".*\n", b"", chunk.data))
        return parse_rows(chunk, separator)

    rows = stack_baskets(list(in_threads(parse, text.chunks(separator, CHUNK_SIZE // 2))))
    filled = lengths = np.diff(rows.starts)
    if separator != " " and (blank := rows.cells.holds("")) is not None:
        filled = lengths - np.diff(np.searchsorted(np.flatnonzero(blank), rows.starts))
    if filled.all():
        return rows
    kept = rows.keeping(np.repeat(filled > 0, lengths))
    starts = kept.starts[np.append(filled > 0, True)]
    return replace(kept, starts=starts, notes=_skipped(len(rows.starts) - len(starts), "blank line"))


def read_columns(
    text: TextReader, header: Cells, sample: Rows, options: ReadOptions, like: Codebook | None
) -> Table:
    """A table, whose rows must have one length. Empty columns at its right edge are dropped."""
    usual = usual_width(sample)[0]
    if header and len(header) == usual - 1 and all(row[-1] for row in sample):
        header = ["", *header]  # R gives its row names no heading
    ends_blank = not any(row[-1] for row in sample if len(row) == usual)
    needed = max((at + 1 for at, name in enumerate(header) if name), default=usual - ends_blank)
    width = max(needed, usual if not header or len(header) >= usual - 1 else 0)
    if width > MAX_COLUMNS:
        raise InputError(f"it has {width:,} columns, and the limit is {MAX_COLUMNS:,}: try --format baskets")
    names = column_names([name.removeprefix("# ") for name in header], width)
    if options.separator == " ":
        table = _as_table(read_rows(text, " "), width)
    else:
        table = _parse_table(text, _column_types(names, sample, options, like), needed, options)
    columns = [replace(column, name=name) for column, name in zip(table.columns, names, strict=True)]

    strays = {
        "empty row": _rows_holding(columns, [""] * width),
        "repeated header": _rows_holding(columns, [*header, *[""] * width]) if header else [],
        "row of totals": [len(table) - 1] if header and _ends_in_totals(columns) else [],
    }
    if dropped := [row for rows in strays.values() for row in rows]:
        kept = np.delete(np.arange(len(table)), dropped)
        columns = [column.take(kept) for column in columns]
    fewest = needed if header or options.basket else 1 if like is None else len(like.fields)
    while len(columns) > max(fewest, 1) and len(columns[-1].values) < 3 and not any(columns[-1].texts()):
        columns.pop()  # a separator ends every line
    notes = [note for what, rows in strays.items() for note in _skipped(len(rows), what)]
    return Table(columns, bool(header), table.notes + notes)


def _parse_table(text: TextReader, types: Sequence[pa.DataType], needed: int, options: ReadOptions) -> Table:
    separator = options.separator or ","

    def parse(chunk: TextChunk) -> tuple[list[Column], int]:
        columns = parse_columns(chunk, separator, types, needed, options.markers)
        is_dense = len(columns[0]) == chunk.lines
        return columns, 0 if is_dense else len(re.findall(rb"\n[ \t]*(?=\n)", b"\n" + chunk.data))

    pieces: list[list[Column]] = [[] for _ in types]
    blank, size = 0, min(max(CHUNK_SIZE, len(types) * CHUNK_SIZE_PER_COLUMN), 8 * CHUNK_SIZE)
    for columns, skipped in in_threads(parse, text.chunks(separator, size)):
        blank += skipped
        for piece, column in zip(pieces, columns, strict=True):
            piece.append(column)

    released = (pieces.pop(0) for _ in types)  # a column's pieces are freed once they are stacked

    rows = sum(map(len, pieces[0]))
    return Table(list(in_threads(stack_columns, released, rows)), False, _skipped(blank, "blank line"))


def _column_types(
    names: Cells, sample: Rows, options: ReadOptions, like: Codebook | None
) -> list[pa.DataType]:
    """The cheapest type for each column. It is parsed as floats only if it is sure to be cut into bins."""
    may_cut = set(range(len(names)) if options.format == "table" and options.bins != 0 else ())
    for column in set(options.columns) - set(options.numeric):
        with suppress(InputError):
            may_cut -= set(find_columns(column, names))
    if like is not None and len(like):
        is_alike = list(names) == like.column_names
        may_cut &= {at for at, field in enumerate(like.fields) if is_alike and field.role == "numeric"}
    types = [CellType.CODED] * len(names)
    rows = [row for row in sample if len(row) >= len(names)]
    unused = _unused(names, options, like)
    for at, cells in enumerate(islice(zip(*rows, strict=False), len(names))):
        values = set(cells) - options.markers
        if at in unused:
            types[at] = CellType.UNUSED
        elif set(map(len, set(cells))) == {1}:
            types[at] = CellType.SHORT
        elif len(values) > max(100, 0.9 * len(cells)):
            joined = " ".join(values) + " "
            is_measure = at in may_cut and _DECIMALS.fullmatch(joined) and re.search(r"\.0*[1-9]", joined)
            types[at] = CellType.MEASURE if is_measure and options.decimal != "," else CellType.PLAIN
    return types


def _unused(names: Cells, options: ReadOptions, like: Codebook | None) -> set[int]:
    """The columns that need no parsing: a till export has many, and the long format uses only two."""
    if options.basket is None:
        return set()
    stored = () if like is None else like.fields
    carried = {field.name for field in stored if field.role in ("truth", "id")}
    return {at for at, name in enumerate(names) if name not in carried} - given_roles(names, options).keys()


def _as_table(rows: Baskets, width: int) -> Table:
    lengths = np.diff(rows.starts)
    for row in np.flatnonzero(lengths != width)[:1]:
        raise wrong_width(f"row {row + 1:,}", int(lengths[row]), width)
    return Table([rows.field(at, "") for at in range(width)], False, rows.notes)


def _rows_holding(columns: Sequence[Column], texts: Cells) -> list[int]:
    """The rows whose cells equal `texts`. The first column tried usually shows that there are none."""
    rows = None
    pairs = [pair for pair in zip(columns, texts, strict=False) if len(pair[0].values)]  # skips UNUSED
    for column, text in sorted(pairs, key=lambda pair: len(pair[0].values)):
        found = (column if rows is None else column.take(rows)).holds(text)
        if found is None:
            return []
        rows = np.flatnonzero(found) if rows is None else rows[found]
    return [] if rows is None else rows.tolist()


def _ends_in_totals(columns: Sequence[Column]) -> bool:
    """Whether the last row, and no other, starts with `Total`, and holds only numbers and gaps after it."""
    if len(columns[0]) < 3 or not _TOTAL.fullmatch(label := columns[0].text_at(-1)):
        return False
    cells, labelled = [column.text_at(-1) for column in columns[1:]], columns[0].holds(label)
    return all(map(is_number, filter(None, cells))) and labelled is not None and labelled.sum() == 1


def _skipped(count: int, what: str) -> list[str]:
    return [f"{counted(count, what)} skipped"] if count else []
