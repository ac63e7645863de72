"""JSON Lines, and the refusal of any other text whose structure would be lost if it were cut at commas."""

import json
import re
from contextlib import suppress
from functools import partial

import pyarrow as pa

from mpiclope.core.errors import InputError
from mpiclope.data.columns import Baskets, Parsed, Table
from mpiclope.options.reading import ReadOptions
from mpiclope.readers import streams
from mpiclope.readers.formats.typed_columns import from_arrow_table
from mpiclope.readers.opened import TextFormat
from mpiclope.readers.streams import LineError, TextChunk

_REFUSED = {
    "JSON, and not JSON Lines": r'\A(\{\s*"[^"\n]*"\s*:|\[\s*([\[{"]|[-\d.,\s]*\]\s*\Z|\n))',
    "Python's lists or dicts": r"\A([\[{(]'.*[\]})]\n)+\Z",
    "lists in braces": r"\A(\w+\n)?(\{[^{}\n]*\}\n)+\Z",
    "Matrix Market": r"\A%%MatrixMarket",
    "HTML": r"(?i)\A(<!--[^>]*>\s*|<\?xml[^>]*>\s*)*<(!doctype html|html|table|div)\b",
    "XML": r"\A<(\?xml|!--|!DOCTYPE|[A-Za-z][\w:.-]*(\s[^<>]*)?>\s*<)",
    "Markdown": r"(?m)^ *\|? *[-:]{3,} *\|[-:| ]*$|^```",
    "YAML": r"\A(---\n)?(- \w+: .*\n +\w+: |\w+:\n +(- |\w+:))",
    "TOML or INI": r"\A\[[\w. -]+\]\n[\w.-]+ *=",
    "LaTeX": r"(?m)^\\begin\{",
    "Vowpal Wabbit's format": r"\A([-\d. ]+\|\w* [^|\n]+:\d.*\n)+\Z",
    "a pointer of Git LFS, and not the data": r"\Aversion \S+git-lfs",
    "SQL": r"(?m)^(CREATE TABLE|INSERT INTO) ",
    "fields between ::": r"\A(\d+::.*\n)+\Z",
    "PDF": r"\A%PDF-",
}


def structured_format(lines: list[str], name: str, options: ReadOptions) -> TextFormat | None:
    """None if the text has no such structure, or if the options say how to cut it."""
    lines = [line for line in lines if line.strip()]
    if options.separator or not lines:
        return None
    first = None
    with suppress(ValueError, RecursionError):
        first = json.loads(lines[0])
    if isinstance(first, dict | list):
        # A lone line that has several lists, or lists of them, is a whole document.
        inner = [
            v for v in (first.values() if isinstance(first, dict) else [first]) if isinstance(v, dict | list)
        ]
        if lines[1:] or not (inner[1:] or any(isinstance(v, dict | list) for each in inner for v in each)):
            parse = partial(_parse, isinstance(first, list), options.format)
            return TextFormat(
                options, parse, ["JSON Lines"], None, streams.CHUNK_SIZE, streams.CHUNK_SIZE, True
            )
    head = "".join(lines[:200]).lstrip()
    for kind, pattern in _REFUSED.items():
        if re.search(pattern, head) or (kind == "Markdown" and name.endswith(".md")):
            raise InputError(
                f"it looks like {kind}: save it as CSV, JSON Lines or Parquet, or give --separator"
            )
    return None


def _parse(are_lists: bool, row_format: str | None, chunk: TextChunk) -> Parsed:
    """A line is an object, whose nested keys become columns such as `address.town`, or a list of items."""
    from pyarrow import json as arrow_json

    def read(data: bytes) -> pa.Table:
        data = re.sub(rb"(?m)^.*\S.*", rb'{"items":\g<0>}', data) if are_lists else data
        return arrow_json.read_json(pa.py_buffer(data), arrow_json.ReadOptions(False, len(data) + 1))

    if not chunk.data.strip():
        return Baskets.of_rows([]) if are_lists else Table([], True)
    try:
        table = read(chunk.data)
    except pa.ArrowInvalid:
        try:
            table = read(_with_scalars_as_text(chunk.data))
        except pa.ArrowInvalid as error:
            raise LineError(
                0, f"or a later one is unlike the others: {str(error).partition(' in row')[0]}"
            ) from None
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    if any(getattr(getattr(kind, "value_type", None), "num_fields", 0) for kind in table.schema.types):
        raise InputError("it has lists of lists or of objects, and an item must be a text or a number")
    return from_arrow_table(table, row_format)


def _with_scalars_as_text(data: bytes) -> bytes:
    """Arrow wants one type in a column, and does not say on which line it failed."""
    rows = []
    for line, text in enumerate(data.split(b"\n")):
        try:
            rows += [json.dumps(json.loads(text, parse_int=str, parse_float=str))] if text.strip() else []
        except (ValueError, RecursionError):
            raise LineError(line, "is not JSON") from None
    return "\n".join(rows).encode()
