"""Reads CSV, TSV, FIMI and SPMF text: guesses how it is written, then hands the rows to `delimited_body`."""

import re
from dataclasses import replace
from itertools import islice, pairwise

from mpiclope.core.errors import InputError
from mpiclope.core.text import counted, shown
from mpiclope.data.codebook import Codebook
from mpiclope.data.columns import Baskets, Parsed
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.delimited_body import read_columns, read_rows
from mpiclope.readers.delimited_chunks import python_rows
from mpiclope.readers.guessing.basket_cells import is_flag_table
from mpiclope.readers.guessing.plan import plan
from mpiclope.readers.guessing.sample import SNIFFED_ROWS, Rows
from mpiclope.readers.guessing.separator import find_separator
from mpiclope.readers.streams import TextReader

_SEPARATOR_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", " ": "spaces"}
_SPMF_NOTE = re.compile(r"@ITEM=(-?\d+)=(.*)|@CONVERTED_FROM_\w+")
_SPMF_MARKS = {"-1": "", "-2": ""}  # in SPMF, these end an item set and a sequence


def read_delimited(
    text: TextReader, name: str, options: ReadOptions, like: Codebook | None
) -> tuple[Parsed, ReadOptions]:
    """The file's cells, and the options with what was guessed."""
    item_names, hint = _read_preamble(text)
    lines = text.head()
    separator = options.separator or hint or find_separator(lines, name, like)
    sample = {line: row for line, row in islice(python_rows(lines, separator), SNIFFED_ROWS) if any(row)}
    if not sample:
        raise InputError("it is empty")
    numbers, rows = list(sample), list(sample.values())
    after_blank = [False, *(line > previous + 1 for previous, line in pairwise(numbers))]
    has_flags = options.format == "baskets" and is_flag_table(rows[(len(rows) + 1) // 2 :] or rows, like)
    as_asked = replace(options, format="table", split=None) if has_flags or options.split else options
    row_format, titles, header, first = plan(rows, after_blank, separator, as_asked, like)
    if first == len(rows):
        raise InputError("it has a header but no rows")
    text.skip(numbers[first] - 1 if first else 0)

    marks = _SEPARATOR_NAMES.get(separator, repr(separator))
    notes = [f"separated by {marks}, with {'a' if header else 'no'} header"]
    if titles:
        notes.append(f"{counted(titles, 'title line')} skipped: {shown(' '.join(filter(None, rows[0])))}")
    if first > titles + 1:
        notes.append(f"a second header line skipped: {shown(' '.join(filter(None, rows[first - 1])))}")
    options = replace(options, format=options.format or row_format, separator=separator, header=bool(header))
    parsed: Parsed
    if row_format == "baskets":
        baskets = _read_baskets(text, separator, rows[first:], item_names)
        parsed = replace(baskets, header=header, ordered=True)
    else:
        parsed = read_columns(text, header, rows[first:], options, like)
    return replace(parsed, notes=notes + parsed.notes), options


def _read_preamble(text: TextReader) -> tuple[dict[str, str], str | None]:
    """Skips leading blank lines, and returns the item names of SPMF and the mark of Excel's `sep=;` line."""
    names: dict[str, str] = {}
    separator = None
    while lines := text.head():
        taken = 0
        for line in lines:
            if re.fullmatch(r'"?sep=[ -~\t]"?\n', line):
                separator = line[line.index("=") + 1]
            elif note := _SPMF_NOTE.match(line):
                names |= {note[1]: note[2]} if note[1] else {}
            elif line.strip():
                break
            taken += 1
        text.skip(taken)
        if taken < len(lines):
            break
    return names, separator


def _read_baskets(text: TextReader, separator: str, sample: Rows, item_names: dict[str, str]) -> Baskets:
    if separator != " " or not all(cell.lstrip("-").isdecimal() for cell in sample[-1]):
        return read_rows(text, separator)
    baskets = read_rows(text, separator, comments=(b"#", b"%", b"@"))
    if item_names or all(row[-1] == "-2" for row in sample):
        names = item_names | _SPMF_MARKS
        return replace(baskets, cells=baskets.cells.renamed([names.get(n, n) for n in baskets.cells.texts()]))
    return baskets
