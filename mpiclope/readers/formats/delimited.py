"""CSV, TSV, FIMI, SPMF and libsvm: guesses how the text is written, and so how to parse its rows."""

import re
from dataclasses import replace
from itertools import islice, pairwise

from mpiclope.core.errors import InputError
from mpiclope.core.text import counted, shown
from mpiclope.data.codebook import Codebook
from mpiclope.options.reading import ReadOptions
from mpiclope.readers import streams
from mpiclope.readers.formats.delimited_body import BasketBody, table_body
from mpiclope.readers.guessing import header as headers
from mpiclope.readers.guessing.basket_cells import is_matrix_of_amounts
from mpiclope.readers.guessing.layout import final_format, find_header, find_separator, with_padding
from mpiclope.readers.guessing.sample import SNIFFED_ROWS, Rows, python_rows
from mpiclope.readers.opened import TextFormat
from mpiclope.readers.streams import TextReader

_SEPARATOR_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", " ": "spaces"}
_SPMF_NOTE = re.compile(r"@ITEM=(-?\d+)=(.*)|@CONVERTED_FROM_\w+")
_SPMF_MARKS = {"-1": "", "-2": ""}  # in SPMF, these end an item set and a sequence
_NUMBER_COMMENTS = (b"#", b"%", b"@")
# By name: what nearly every line matches, what some line has, and the bytes that are no items.
_ANNOTATED = {
    "libsvm": (
        r"([-+.,\deE]+|\w+(?=\s)|\d+:[-+.\deE]+)(\s+(\d+|qid):[-+.\deE]+)*\s*(#.*)?",
        r":\S+\s+\d+:|^[-+]1 \d+:",
        rb"#.*|qid:\d+|\b\d+:-?0*\.?0*(?=\s)|:\S+",
    ),
    "SPMF with utilities or times": (
        r"\d[\d ]*:[-.\d]+:[-.\d :]+|[-\d\[\] ]+SUtility:\d+|<\d[-\d<> ]+",
        r"^\d+ \d|SUtility|^<\d+> \d",
        rb"SUtility.*|:.*|\[\d+\]|<\d+>",
    ),
}


def delimited_format(text: TextReader, name: str, options: ReadOptions, like: Codebook | None) -> TextFormat:
    item_names, hint = _read_preamble(text)
    if annotated := _annotated_format(text, item_names, options):
        return annotated
    lines = text.head()
    separator = options.separator or hint or find_separator(lines, name, like)
    # Rows of empty cells keep their places, though only the others are evidence.
    sample = [
        pair for pair in islice(python_rows(lines, separator), SNIFFED_ROWS) if pair[1][1:] or any(pair[1])
    ]
    filled = [at for at, (_, row) in enumerate(sample) if any(row)]
    if not filled:
        raise InputError("it is empty")
    rows = [sample[at][1] for at in filled]
    after_blank = [False, *(sample[at][0] > sample[above][0] + 1 for above, at in pairwise(filled))]
    options, padding = with_padding(rows[len(rows) // 4 :], options)
    lower = rows[(len(rows) + 1) // 2 :] or rows
    has_amounts = options.format == "baskets" and is_matrix_of_amounts(lower, options.markers, like)
    guess = "table" if has_amounts or (options.split and not options.basket) else options.format
    guess, titles, is_named = find_header(rows, after_blank, separator, guess, options, like)
    top = [row for _, row in sample[filled[titles] :]]
    may_have_more = guess != "baskets" or (like is not None and bool(like.options.header_rows))
    n_header = is_named and (
        options.header_rows or 1 + (may_have_more and headers.count_more(top, options, like))
    )
    n_header = min(n_header, len(top))
    header, data = headers.joined(top[:n_header]), list(filter(any, top[n_header:]))
    if n_header == 3 and like is None:
        options = headers.with_orange_roles(header, top[2], options)
    if not options.format:
        guess = final_format(guess, header, data, separator)
    first = filled[titles] + n_header
    text.skip(sample[first][0] if first < len(sample) else len(lines))

    marks = _SEPARATOR_NAMES.get(separator, repr(separator))
    notes = [f"separated by {marks}, with {'a' if header else 'no'} header", *padding]
    if titles:
        notes.append(_titles_note(titles, rows))
    if n_header > 1:
        notes.append(f"{counted(n_header - 1, 'more header row')} (--header-rows): {_quoted(top[1:])}")
    options = replace(options, format=options.format or guess, separator=separator, header=bool(header))
    options = replace(options, header_rows=n_header if n_header > 1 else None)
    if guess != "baskets":
        body = table_body(header, top[:n_header], data or [header], options, like)
        is_plain_table = options.format == "table" and like is None
        return TextFormat(
            options, body.parse, notes, separator, body.chunk_size, None if is_plain_table else 0
        )
    baskets = BasketBody(separator, header)
    if separator == " " and data and all(cell.lstrip("-").isdecimal() for cell in data[-1]):
        is_spmf = item_names or all(row[-1] == "-2" for row in data)
        baskets = BasketBody(" ", header, _NUMBER_COMMENTS, item_names | _SPMF_MARKS if is_spmf else {})
    return TextFormat(options, baskets.parse, notes, separator, streams.CHUNK_SIZE)


def _titles_note(count: int, rows: Rows) -> str:
    return f"{counted(count, 'title line')} skipped: {_quoted(rows)}"


def _quoted(rows: Rows) -> str:
    return shown(" ".join(filter(None, rows[0])))


def _annotated_format(
    text: TextReader, item_names: dict[str, str], options: ReadOptions
) -> TextFormat | None:
    """Baskets of numbers with a value beside each. The class that starts a line of libsvm is the truth."""
    if options.format not in (None, "baskets") or options.separator not in (None, " "):
        return None
    lines = {
        at: line.strip() for at, line in enumerate(text.head()[:200]) if line.strip() and line[0] not in "#%@"
    }
    for kind, (every, some, unwanted) in _ANNOTATED.items():
        fitting = {at: line for at, line in lines.items() if re.fullmatch(every, line)}
        if len(fitting) <= 0.9 * len(lines) or not re.search(some, "\n".join(fitting.values()), re.M):
            continue
        notes, edits = [f"{kind}, without the values"], [(unwanted, b"")]
        if titles := [at for at in lines if at < min(fitting) and ":" not in lines[at]]:
            notes.append(_titles_note(len(titles), [[lines[titles[0]]]]))
            text.skip(titles[-1] + 1)
        options = replace(options, format="baskets", separator=" ", header=False)
        if kind == "libsvm" and any(":" not in line.split()[0] for line in fitting.values()):
            edits.insert(0, (rb"(?m)^ *(?=\d+:)", b'"" '))  # with several labels a row, one may have none
            options = options if "1" in options.columns else replace(options, truth="1")
        body = BasketBody(
            " ", (), _NUMBER_COMMENTS, item_names | _SPMF_MARKS if kind != "libsvm" else {}, edits
        )
        return TextFormat(options, body.parse, notes, None, streams.CHUNK_SIZE)
    return None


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
