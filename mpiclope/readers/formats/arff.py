"""Weka's ARFF, dense and sparse."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.core.text import counted, shown
from mpiclope.data.arrays import starts_of
from mpiclope.data.codebook import ASIDE_ROLES, Codebook
from mpiclope.data.columns import Baskets, Column, Parsed, Table, as_text, column_names
from mpiclope.options.reading import ReadOptions
from mpiclope.readers import streams
from mpiclope.readers.formats.delimited_chunks import parse_rows
from mpiclope.readers.formats.typed_columns import from_numbers
from mpiclope.readers.limits import MAX_COLUMNS, check_growth, check_limit
from mpiclope.readers.opened import TextFormat
from mpiclope.readers.roles import given_roles
from mpiclope.readers.stacking import stack_columns
from mpiclope.readers.streams import LineError, TextChunk, TextReader

_VALUE = r"""(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"|[^\s,{}%'"][^\s,{}%]*)"""
_TOKEN = re.compile(rf"{_VALUE}|%.*|[^\s,]")
_CELL = re.compile(rf"\s*(?:{_VALUE}|\{{?\s*\d+\s+{_VALUE}\s*\}}?|\{{\s*\}}|)\s*")
_ENTRY = re.compile(rf"\{{?\s*(\d+)\s+({_VALUE})\s*\}}?")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_ABSENT = frozenset(["0", "false", "f", "no", "n"])
_Entries = tuple[np.ndarray, np.ndarray, Column]


class Attribute(NamedTuple):
    name: str
    labels: dict[str, None] | None  # None unless it is nominal
    is_numeric: bool

    @property
    def default(self) -> str:
        """The value that a sparse row means when it leaves this attribute out."""
        return next(iter(self.labels), "") if self.labels else "0" if self.is_numeric else ""

    def read(self, token: str) -> str:
        """The token's text, or the empty text for a missing value. A value of the wrong kind is refused."""
        text = _unquoted(token)
        if token == "?" or (self.labels is None and not self.is_numeric) or text in (self.labels or ()):
            return "" if token == "?" else text
        if self.is_numeric:
            with suppress(ValueError):
                return as_text(float(text))
        expected = "a number" if self.is_numeric else "among its declared values"
        raise InputError(f"attribute {shown(self.name)} has {shown(text)!r}, which is not {expected}")


def is_arff(text: TextReader, name: str) -> bool:
    """Judges by the first line that is not a comment, or by the name if the head is all comments."""
    lines = (line.strip().lower() for line in text.head())
    first = next((line for line in lines if line and line[0] != "%"), None)
    return ".arff" in name.lower() if first is None else first.startswith(("@relation", "@attribute"))


def arff_format(text: TextReader, options: ReadOptions, like: Codebook | None) -> TextFormat:
    attributes = _read_header(text)
    is_sparse, size = any(line.lstrip().startswith("{") for line in text.head()), streams.CHUNK_SIZE
    if not is_sparse or options.format in ("table", "long"):
        check_limit(len(attributes), MAX_COLUMNS, "attributes")
        options, parse = (
            replace(options, format=options.format or "table"),
            partial(_parse, attributes, None, set()),
        )
        return TextFormat(
            options, parse, ["sparse ARFF" if is_sparse else "ARFF"], None, size // 16 if is_sparse else size
        )
    names = [attribute.name for attribute in attributes]
    roles = given_roles(names, options)
    stored = set() if like is None else {field.name for field in like.fields if field.role in ASIDE_ROLES}
    aside = [at for at, name in enumerate(names) if name in stored or roles.get(at) in ASIDE_ROLES]
    named: dict[str, Any] = {
        role: [names[at] for at in roles if roles[at] == role] for role in roles.values()
    }
    named |= {role: named[role][0] for role in named if isinstance(getattr(options, role), str)}
    options = replace(
        options, format="baskets", **{role: named[role] for role in named if role in ASIDE_ROLES}
    )
    notes = ["sparse ARFF, in which a zero is no item (--format table makes it one)"]
    # A default label is an item, unless it means `no`. Each is then in every row, so chunks must be small.
    labelled = {at for at, a in enumerate(attributes) if a.labels and a.default.lower() not in _ABSENT}
    parse = partial(_parse, attributes, aside, labelled)
    return TextFormat(options, parse, notes, None, size // 16 if labelled else 2 * size)


def _parse(
    attributes: list[Attribute], aside: list[int] | None, labelled: set[int], chunk: TextChunk
) -> Parsed:
    """A table, or else baskets with the attributes `aside` beside them."""
    rows = _rows_of_tokens(chunk.data)
    try:
        if aside is None and not any(token.startswith("{") for token in rows.cells.texts()):
            return Table(_dense_columns(rows, attributes), True)
        owners, positions, values = _sparse_entries(rows, attributes)
    except LineError as error:  # it has counted rows
        lines = [at for at, line in enumerate(chunk.data.decode().split("\n")) if _tokens(line)]
        raise LineError(lines[error.args[0]], error.args[1]) from None
    filled = range(len(attributes)) if aside is None else sorted({*aside, *labelled})
    check_growth(len(rows) * len(filled), len(chunk.data), "values, with those that sparse rows leave out,")
    order = np.flatnonzero(is_filled := np.isin(positions, filled))
    order, whole = order[np.argsort(positions[order], kind="stable")], {}
    for at, own in zip(filled, np.split(order, np.searchsorted(positions[order], filled[1:])), strict=False):
        whole[at] = _filled_in(attributes[at], len(rows), owners[own], values.take(own))
    if aside is None:
        return Table(list(whole.values()), True)
    # As in Weka's CLOPE, a zero is no item.
    tokens, listed = values.texts(), np.flatnonzero(~is_filled)
    pairs = from_numbers("item", positions[listed] * len(tokens) + values.codes[listed]).deduplicated()
    places = (divmod(pair, len(tokens)) for pair in pairs.values.to_pylist())
    parts = [pairs.renamed([_item(attributes[position], tokens[code]) for position, code in places])]
    for column in (whole[at] for at in sorted(labelled - set(aside))):
        parts.append(column.renamed([f"{column.name}={label}" for label in column.texts()]))
    owners = np.concatenate([owners[listed], *[np.arange(len(rows))] * (len(parts) - 1)])
    cells = stack_columns(parts).take(np.argsort(owners, kind="stable"))
    return Baskets(
        starts_of(np.bincount(owners, minlength=len(rows))), cells, Table([whole[at] for at in aside], True)
    )


def _read_header(text: TextReader) -> list[Attribute]:
    tokens: list[list[str]] = []
    while lines := text.head():
        for number, line in enumerate(lines):
            words = _tokens(line)
            if words and words[0].lower() == "@data":
                text.skip(number + 1)
                declared = [words for words in tokens if words[0].lower() == "@attribute"]
                if not declared or min(map(len, declared)) < 3:
                    raise InputError("its ARFF header needs a name and a type after each @attribute")
                names = column_names([_unquoted(words[1]) for words in declared], len(declared))
                return [_attribute(name, words[2:]) for name, words in zip(names, declared, strict=True)]
            if words and (words[0].startswith("@") or not tokens):
                tokens.append(words)
            elif words:
                tokens[-1] += words
        text.skip(len(lines))
    raise InputError("its ARFF header has no @data line")


def _attribute(name: str, words: list[str]) -> Attribute:
    kind = words[0].lower()
    if kind not in ("{", "numeric", "real", "integer", "string", "date"):
        raise InputError(f"attribute {shown(name)} is of type {shown(words[0])}, which cannot be clustered")
    labels = dict.fromkeys(_unquoted(word) for word in words[1:] if word != "}") if kind == "{" else None
    return Attribute(name, labels, kind in ("numeric", "real", "integer"))


def _tokens(line: str) -> list[str]:
    return [token for token in _TOKEN.findall(line) if token[0] != "%"]


def _unquoted(token: str) -> str:
    if len(token) > 1 and token[0] in "'\"":
        token = re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])
    return as_text(token)


def _rows_of_tokens(data: bytes) -> Baskets:
    """Rows of tokens, still quoted. Cutting at commas is fast; the tokeniser runs only where that fails."""
    if re.search(rb"\n[\s%]", b"\n" + data):
        data = re.sub(rb"(?m)^[ \t]*(?:%.*)?\n", b"", data)
    rows = parse_rows(data, ",", quoted=False)
    pieces = rows.cells.texts()
    if all(pieces) and all(map(_CELL.fullmatch, pieces)) and _is_one_kind(rows, pieces):
        return rows
    return Baskets.of_rows([_cells(words) for words in map(_tokens, data.decode().split("\n")) if words])


def _is_one_kind(rows: Baskets, pieces: list[str]) -> bool:
    """Whether all rows are dense, or all are in braces. In a dense row, `1 2` is two values."""
    opens = np.array([piece[0] == "{" for piece in pieces], bool)
    closes = np.array([piece[-1] == "}" for piece in pieces], bool)
    if not opens.any():
        return not any(map(_ENTRY.fullmatch, pieces))
    codes = rows.cells.codes
    are_closed = opens[codes[rows.starts[:-1]]].all() and closes[codes[rows.starts[1:] - 1]].all()
    return bool(are_closed) and all(" " in piece or "\t" in piece or piece == "{}" for piece in pieces)


def _cells(words: list[str]) -> list[str]:
    if len(words) > 3 and words[-3] == "{" and words[-1] == "}":
        words = words[:-3]  # the row's weight
    if words[0] != "{":
        return words
    inside = words[1:-1]
    if words[-1] != "}" or len(inside) % 2:
        raise InputError(f"a sparse row is not pairs of an index and a value: {shown(' '.join(words))}")
    return ["{}", *map(" ".join, zip(inside[::2], inside[1::2], strict=True))]


def _dense_columns(rows: Baskets, attributes: Sequence[Attribute]) -> list[Column]:
    lengths = np.diff(rows.starts)
    for row in np.flatnonzero(lengths != len(attributes))[:1]:
        values = counted(lengths[row], "value")
        raise LineError(row, f"has {values} for {len(attributes)} attributes")
    cells = rows.cells.codes.reshape(len(rows), len(attributes))
    tokens = (replace(rows.cells, codes=codes.copy()).pruned() for codes in cells.T)
    return list(map(_column, attributes, tokens))


def _column(attribute: Attribute, tokens: Column) -> Column:
    column = tokens.renamed([attribute.read(token) or None for token in tokens.texts()])
    return replace(column, name=attribute.name, nominal=attribute.labels is not None)


def _sparse_entries(rows: Baskets, attributes: Sequence[Attribute]) -> _Entries:
    """For each entry its row, its attribute and its value. Dense rows may be among the sparse ones."""
    tokens, lengths = rows.cells.texts(), np.diff(rows.starts)
    entries = [_ENTRY.fullmatch(token) for token in tokens]
    is_sparse = np.array([token[0] == "{" for token in tokens], bool)[rows.cells.codes[rows.starts[:-1]]]
    owners = np.repeat(np.arange(len(rows)), lengths)
    indices = [
        min(int(entry[1]), len(attributes)) if entry else -1 if token[0] == "{" else len(attributes)
        for entry, token in zip(entries, tokens, strict=True)
    ]
    positions = np.array(indices, int)[rows.cells.codes]
    if not is_sparse.all():
        positions = np.where(is_sparse[owners], positions, np.arange(len(owners)) - rows.starts[owners])
    real = np.flatnonzero(positions >= 0)
    places = np.sort(owners[real] * (len(attributes) + 1) + positions[real], kind="stable")
    for place in places[1:][places[1:] == places[:-1]][:1]:
        row, position = divmod(place, len(attributes) + 1)
        if position < len(attributes):
            raise LineError(row, f"gives {shown(attributes[position].name)} two values")
    wrong = ~is_sparse & (lengths != len(attributes))
    wrong[owners[positions >= len(attributes)]] = True
    for row in np.flatnonzero(wrong)[:1]:
        raise LineError(row, f"does not fit the {len(attributes):,} attributes of the header")
    values = [entry[2] if entry else token for entry, token in zip(entries, tokens, strict=True)]
    return owners[real], positions[real], rows.cells.renamed(values).take(real)


def _filled_in(attribute: Attribute, n_rows: int, owners: np.ndarray, tokens: Column) -> Column:
    texts = [*map(attribute.read, tokens.texts()), attribute.default]
    codes = np.full(n_rows, len(texts) - 1, np.int32)
    codes[owners] = tokens.codes
    column = replace(tokens, name=attribute.name, codes=codes, nominal=attribute.labels is not None)
    return column.renamed([text or None for text in texts]).pruned()


def _item(attribute: Attribute, token: str) -> str | None:
    text = attribute.read(token)
    if text in ("", attribute.default):
        return None
    is_flag = attribute.is_numeric or len(attribute.labels or ()) == 2
    return attribute.name if is_flag else f"{attribute.name}={text}"
