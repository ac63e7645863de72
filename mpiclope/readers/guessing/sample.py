"""The first rows of an input, on which its separator, header and format are guessed."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from mpiclope.data.columns import Parsed, Table
from mpiclope.readers.limits import LONG_FIELD, MAX_FIELD
from mpiclope.readers.streams import LineError

Cells = Sequence[str]  # one row
Rows = Sequence[Cells]

SNIFFED_ROWS = 1000
ENOUGH_ROWS = 20  # a judgement: in fewer rows, values that all differ or all repeat may be chance
# These often mean missing, but count as values unless --missing-value names them.
NULL_WORDS = frozenset(["NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None"])


def python_rows(lines: Sequence[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's line, from 0, and trimmed cells. Slow but lenient, so it suits samples and untidy chunks."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD))
    if separator == " ":
        lines = [line.replace("\t", " ").strip(" \n") + "\n" for line in lines]
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    try:
        for row in reader:
            yield line, list(map(str.strip, row))
            line = reader.line_num
    except csv.Error:
        raise LineError(line, f"has {LONG_FIELD}") from None


def usual_width(rows: Rows) -> tuple[int, float]:
    """The most common number of fields, and the fraction of rows that have it."""
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda width: (widths[width], width))
    return width, widths[width] / len(rows)


def rows_of(sample: Parsed) -> Rows:
    """The first rows that are not empty, as text. Of a wide table there are fewer."""
    if isinstance(sample, Table):
        head = sample.take(slice(min(SNIFFED_ROWS, 50 + 10_000 // max(len(sample.columns), 1))))
        return list(filter(any, zip(*(column.cell_texts() for column in head.columns), strict=True)))
    starts = sample.starts[: SNIFFED_ROWS + 1].tolist()
    cells = sample.cells.take(slice(starts[-1])).cell_texts()
    return list(filter(any, (cells[start:end] for start, end in pairwise(starts))))
