"""Parses the rows below the header of a delimited file, leaving out blank lines, totals and the like."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mpiclope.core.errors import InputError
from mpiclope.data.codebook import Codebook
from mpiclope.data.columns import Baskets, Column, Table, column_names, find_columns
from mpiclope.options.reading import ReadOptions
from mpiclope.readers import streams
from mpiclope.readers.formats.delimited_chunks import (
    CellType,
    parse_columns,
    parse_rows,
    refuse_swallowed_rows,
    wrong_width,
)
from mpiclope.readers.guessing.sample import Cells, Rows, usual_width
from mpiclope.readers.limits import MAX_COLUMNS, check_limit
from mpiclope.readers.numbers import is_number
from mpiclope.readers.roles import unused_columns
from mpiclope.readers.streams import TextChunk, count_lines

CHUNK_SIZE_PER_COLUMN = 1 << 14  # characters; each column of a chunk has a fixed cost to repay
_DECIMALS = re.compile(r"(-?\d+(\.\d+)?([eE][-+]?\d+)? )+")
_TOTAL = re.compile(r"(grand )?totals?:?", re.I)
_BLANK = ("blank line", " skipped")


class BasketBody(NamedTuple):
    """Rows of any length."""

    separator: str
    header: Cells = ()
    comments: Sequence[bytes] = (b"# ",)
    names: Mapping[str, str] = {}  # of items that the rows give by number
    edits: Sequence[tuple[bytes, bytes]] = ()  # patterns, and what replaces each

    def parse(self, chunk: TextChunk, width: int | None = None) -> Baskets:
        data, n_comments = chunk.data, 0
        for mark in (mark for mark in self.comments if mark[:1] in data):
            data, found = re.subn(b"(?m)^" + mark + b".*", b"", data)
            n_comments += found
        for pattern, replacement in self.edits:
            data = re.sub(pattern, replacement, data)
        rows = parse_rows(data, self.separator)
        refuse_swallowed_rows(data, len(rows), [rows.cells], self.separator, 1)
        lengths = np.diff(rows.starts)
        is_blank = lengths == 0
        if self.separator != " " and (blank := rows.cells.holds("")) is not None:
            is_blank = (lengths == 1) & blank[rows.starts[:-1]]
        for line in np.flatnonzero(~is_blank & (lengths != width))[:1] if width else ():
            raise wrong_width(int(line), int(lengths[line]), width or 0)
        rows = rows.take(np.flatnonzero(~is_blank)) if is_blank.any() else rows
        if self.names:
            rows = replace(rows, cells=rows.cells.renamed([self.names.get(n, n) for n in rows.cells.texts()]))
        tally = Counter({_BLANK: int(is_blank.sum()) - n_comments})
        return replace(rows, tally=tally, header=self.header, ordered=True)


class TableBody(NamedTuple):
    """Rows of one length."""

    names: Cells  # of the columns that are kept
    header_rows: Rows
    types: Sequence[pa.DataType]  # perhaps of one more field, which a separator at the end of each line makes
    needed: int  # fields
    options: ReadOptions

    @property
    def chunk_size(self) -> int:
        return min(max(streams.CHUNK_SIZE, len(self.types) * CHUNK_SIZE_PER_COLUMN), 8 * streams.CHUNK_SIZE)

    def parse(self, chunk: TextChunk) -> Table:
        separator, width, data = self.options.separator or ",", len(self.names), chunk.data
        if separator == " ":
            rows = BasketBody(" ").parse(chunk, width)
            columns, tally = [rows.field(at, "") for at in range(width)], rows.tally
        else:
            data = re.sub(rb"(?m)^ +$", b"", data) if width == 1 else data
            columns = parse_columns(data, separator, self.types, self.needed, width, self.options.markers)
            tally = Counter()
            if len(columns[0]) != count_lines(data):
                refuse_swallowed_rows(data, len(columns[0]), columns, separator, width)
                tally[_BLANK] = len(re.findall(rb"\n[ \t]*(?=\n)", b"\n" + data))
        pairs = zip(self.names, columns, strict=True)
        named = [Column(name, column.codes, column.values, column.distinct) for name, column in pairs]
        table, headers = Table(named, bool(self.header_rows)), filter(any, self.header_rows)
        repeats = [at for row in headers for at in _rows_holding(columns, [*row, *[""] * width])]
        totals = [len(table) - 1] if table.named and chunk.is_last and _ends_in_totals(columns) else []
        tally["repeated header", " skipped"], tally["row of totals", " skipped"] = len(repeats), len(totals)
        table = table.take(np.delete(np.arange(len(table)), repeats + totals)) if repeats or totals else table
        return replace(table, tally=tally)


def table_body(
    header: Cells, header_rows: Rows, sample: Rows, options: ReadOptions, like: Codebook | None
) -> TableBody:
    usual = usual_width(sample)[0]
    if header and len(header) == usual - 1 and all(row[-1] for row in sample):
        header = ["", *header]  # R gives its row names no heading
    ends_blank = not any(row[-1] for row in sample if len(row) == usual)
    needed = max((at + 1 for at, name in enumerate(header) if name), default=usual - ends_blank)
    width = max(needed, usual if not header or len(header) >= usual - 1 else 0)
    check_limit(width, MAX_COLUMNS, "columns", ": try --format baskets")
    names = column_names([name.removeprefix("# ") for name in header], width)
    types = _column_types(names, sample, options, like)
    # With nothing to say how wide the table is, a column may yet have a value below the sample.
    fewest = needed if header or options.format != "table" else width if like is None else len(like.fields)
    while len(names) > max(fewest, 1) and not any(any(row[len(names) - 1 :]) for row in sample):
        types[len(names) - 1], _ = CellType.CODED, names.pop()
    return TableBody(names, header_rows, types, needed, options)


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
    unused = unused_columns(names, options, like) if options.format == "long" else set()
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
    last = (column.take(slice(-1, None)).cell_texts()[0] for column in columns)
    if len(columns[0]) < 3 or not _TOTAL.fullmatch(label := next(last)):
        return False
    labelled = columns[0].holds(label)
    return all(map(is_number, filter(None, last))) and labelled is not None and labelled.sum() == 1
