"""CSV, TSV, FIMI and SPMF text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np
import pyarrow as pa

from mpiclope.errors import InputError
from mpiclope.readers.blocks import CODED, MEASURE, PLAIN, parse_columns, parse_rows, python_rows, wrong_width
from mpiclope.readers.codebook import Codebook
from mpiclope.readers.columns import Baskets, Column, Table, column_names, counted, find_column, shown
from mpiclope.readers.layout import Rows, usual_width
from mpiclope.readers.merge import stack_baskets, stack_columns
from mpiclope.readers.options import ReadOptions
from mpiclope.readers.reshape import FLAGS
from mpiclope.readers.sniff import SAMPLE_ROWS, find_separator, plan
from mpiclope.readers.streams import BLOCK, Block, Text, in_threads

MAX_COLUMNS = 100_000
_SEPARATOR_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", " ": "spaces"}
_SPMF_NOTE = re.compile(r"@ITEM=(-?\d+)=(.*)|@CONVERTED_FROM_\w+")


def read_delimited(
    text: Text, name: str, options: ReadOptions, like: Codebook | None
) -> tuple[Table | Baskets, ReadOptions]:
    """The rows, and the options with what was worked out."""
    item_names, hint = _read_preamble(text)
    lines = text.head()
    separator = options.separator or hint or find_separator(lines, name, like)
    sample = [(line, row) for line, row in islice(python_rows(lines, separator, 0), SAMPLE_ROWS) if any(row)]
    if not sample:
        raise InputError("it is empty")
    numbers, rows = [line for line, _ in sample], [row for _, row in sample]
    after_blank = [False, *(line > previous + 1 for previous, line in pairwise(numbers))]
    layout, titles, header = plan(rows, after_blank, separator, options, like)
    first = titles + bool(header)
    if first == len(rows):
        raise InputError("it has a header but no rows")
    text.skip(numbers[first] if first else 0)
    options, data = replace(options, format=layout, separator=separator, header=bool(header)), rows[first:]

    marks = _SEPARATOR_NAMES.get(separator, repr(separator))
    notes = [f"separated by {marks}, with {'a' if header else 'no'} header"]
    if titles:
        notes.append(f"{counted(titles, 'title line')} skipped: {shown(' '.join(filter(None, rows[0])))}")
    parsed: Table | Baskets
    if layout == "baskets" and not _is_flag_table(data):
        is_fimi = separator == " " and all(cell.lstrip("-").isdecimal() for cell in data[-1])
        baskets, blank = _read_rows(text, separator, rb"[#%@]" if is_fimi else rb"# ")
        if is_fimi and (item_names or all(row[-1] == "-2" for row in data)):
            names = {"-1": "", "-2": ""} | item_names  # those two end SPMF's item sets and sequences
            baskets = replace(
                baskets, cells=baskets.cells.renamed([names.get(n, n) for n in baskets.cells.texts()])
            )
        parsed = replace(baskets, header=header, ordered=True)
    else:
        parsed, blank = _read_table(text, header, data, options, like)
    if blank:
        notes.append(f"{counted(blank, 'blank line')} skipped")
    return replace(parsed, notes=notes + parsed.notes), options


def _read_preamble(text: Text) -> tuple[dict[str, str], str | None]:
    """Takes off blank lines, SPMF's item names and Excel's `sep=;`."""
    names: dict[str, str] = {}
    separator = None
    while lines := text.head():
        taken = 0
        for line in lines:
            if re.fullmatch(r'"?sep=."?\n', line):
                separator = line[line.index("=") + 1]
            elif note := _SPMF_NOTE.match(line):
                names |= {note[1]: note[2]} if note[1] else {}
            elif line.strip():
                break
            taken += 1
        if not taken:
            break
        text.skip(taken)
    return names, separator


def _is_flag_table(rows: Rows) -> bool:
    """Yes or no for each item, perhaps after a key."""
    width, regular = usual_width(rows)
    return width > 2 and regular == 1 and all(cell.lower() in FLAGS for row in rows for cell in row[1:-1])


def _read_rows(text: Text, separator: str, comment: bytes) -> tuple[Baskets, int]:
    """Rows of any length, and the number of blank lines."""

    def parse(block: Block) -> Baskets:
        if any(mark in block.data for mark in comment.strip(b"[] ")):
            block = block._replace(data=re.sub(b"(?m)^" + comment + b".*", b"", block.data))
        return parse_rows(block, separator)

    rows = stack_baskets(list(in_threads(parse, text.blocks(_quote_starts(separator), BLOCK // 2))))
    filled = np.diff(rows.starts)
    if separator != " " and (blank := rows.cells.holds("")) is not None:
        filled = filled - np.diff(np.searchsorted(np.flatnonzero(blank), rows.starts))
    if filled.all():
        return rows, 0
    kept = rows.keeping(np.repeat(filled > 0, np.diff(rows.starts)))
    return replace(kept, starts=kept.starts[np.append(filled > 0, True)]), len(rows) - int(
        np.count_nonzero(filled)
    )


def _read_table(
    text: Text, header: Sequence[str], sample: Rows, options: ReadOptions, like: Codebook | None
) -> tuple[Table, int]:
    """The table, and the number of blank lines."""
    separator = options.separator or ","
    usual = usual_width(sample)[0]
    if header and len(header) == usual - 1 and all(row[-1] for row in sample):
        header = ["", *header]  # R gives its row names no heading
    needed = max((at + 1 for at, name in enumerate(header) if name), default=usual)
    width = max(needed, usual if not header or len(header) >= usual - 1 else 0)
    if width > MAX_COLUMNS:
        raise InputError(f"it has {width:,} columns, and the limit is {MAX_COLUMNS:,}: try --format baskets")
    names = column_names(header, width)
    if separator == " ":
        rows, blank = _read_rows(text, separator, rb"# ")
        columns = _as_columns(rows, names)
    else:
        types = _column_types(names, sample, options, like)
        blocks = text.blocks(_quote_starts(separator), min(max(BLOCK, width << 14), 8 * BLOCK))
        columns, blank = _parse_columns(blocks, separator, types, needed, options)
    columns = [replace(column, name=name) for column, name in zip(columns, names, strict=True)]

    notes = []
    empty = _rows_holding(columns, [""] * width)
    repeats = _rows_holding(columns, [*header, *[""] * width][:width]) if header else empty[:0]
    if len(repeats):
        notes.append(f"{counted(len(repeats), 'repeat')} of the header skipped")
    if len(empty) or len(repeats):
        kept = np.delete(np.arange(len(columns[0])), np.concatenate((empty, repeats)))
        columns = [column.take(kept) for column in columns]
    fewest = needed if header else len(like.fields) if like else 1
    while len(columns) > max(fewest, 1) and len(columns[-1].values) < 3 and not any(columns[-1].texts()):
        columns.pop()  # a separator ends every line
    return Table(columns, bool(header), notes), blank + len(empty)


def _parse_columns(
    blocks: Iterable[Block], separator: str, types: Sequence[pa.DataType], needed: int, options: ReadOptions
) -> tuple[list[Column], int]:
    def parse(block: Block) -> tuple[list[Column], int]:
        columns = parse_columns(block, separator, types, needed, options.markers)
        is_dense = len(columns[0]) == block.lines
        return columns, 0 if is_dense else len(re.findall(rb"(?m)^[ \t]*\n", block.data))

    pieces: list[list[Column]] = [[] for _ in types]
    blank = 0
    for columns, skipped in in_threads(parse, blocks):
        blank += skipped
        for piece, column in zip(pieces, columns, strict=True):
            piece.append(column)

    def released() -> Iterator[list[Column]]:
        while pieces:
            yield pieces.pop(0)

    stack = in_threads if len(pieces[0]) > 1 else map
    return list(stack(stack_columns, released())), blank


def _column_types(
    names: Sequence[str], sample: Rows, options: ReadOptions, like: Codebook | None
) -> list[pa.DataType]:
    """The cheapest way to hold each column. Its text is given up only if it is sure to be cut into bins."""
    as_text = set() if options.format == "table" and options.bins != 0 else set(range(len(names)))
    for column in set(options.columns) - set(options.numeric):
        with suppress(InputError):
            as_text.add(find_column(column, names))
    if like is not None and len(like):
        binned = {field.name for field in like.fields if field.role == "numeric"}
        as_text |= {
            at for at, name in enumerate(names) if name not in binned or len(names) != len(like.fields)
        }
    types = [CODED] * len(names)
    rows = [row for row in sample if len(row) >= len(names)]
    for at, cells in enumerate(islice(zip(*rows, strict=False), len(names))):
        values = set(cells) - options.markers
        if len(values) > max(100, 0.9 * len(cells)):
            is_measure = (
                at not in as_text
                and options.decimal != ","
                and any(re.search(r"\.\d*[1-9]", cell) for cell in values)
            )
            is_measure = is_measure and all(
                re.fullmatch(r"-?\d+(\.\d+)?([eE][-+]?\d+)?", cell) for cell in values
            )
            types[at] = MEASURE if is_measure else PLAIN
    return types


def _as_columns(rows: Baskets, names: Sequence[str]) -> list[Column]:
    lengths = np.diff(rows.starts)
    for row in np.flatnonzero(lengths != len(names))[:1]:
        raise wrong_width(f"row {row + 1:,}", int(lengths[row]), len(names))
    return [rows.field(at, name) for at, name in enumerate(names)]


def _rows_holding(columns: Sequence[Column], texts: Sequence[str]) -> np.ndarray:
    """The rows whose every cell has its column's text. One column is usually enough to find none."""
    rows = None
    for column, text in sorted(zip(columns, texts, strict=True), key=lambda pair: len(pair[0].values)):
        found = (column if rows is None else column.take(rows)).holds(text)
        if found is None:
            return np.empty(0, int)
        rows = np.flatnonzero(found) if rows is None else rows[found]
    return np.empty(0, int) if rows is None else rows


def _quote_starts(separator: str) -> bytes:
    return b" \t" if separator == " " else separator.encode()
