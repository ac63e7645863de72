"""Weka's ARFF, dense and sparse."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.core.text import counted, shown
from mpiclope.data.codebook import ASIDE_ROLES, Codebook
from mpiclope.data.columns import Baskets, Column, Parsed, Table, as_text, column_names
from mpiclope.options.reading import ReadOptions
from mpiclope.readers import streams
from mpiclope.readers.formats.delimited_chunks import parse_rows
from mpiclope.readers.limits import MAX_COLUMNS, check_growth, check_limit
from mpiclope.readers.opened import TextFormat
from mpiclope.readers.roles import given_roles
from mpiclope.readers.stacking import side_by_side, stack_columns
from mpiclope.readers.streams import LineError, TextChunk, TextReader

_VALUE = r"""(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"|[^\s,{}%'"][^\s,{}%]*)"""
_TOKEN = re.compile(rf"{_VALUE}|%.*|[^\s,]")
_ONE_VALUE = re.compile(_VALUE)
_ENTRY = re.compile(rf"(\d+)\s+({_VALUE})")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_ABSENT = frozenset(["0", "false", "f", "no", "n"])
_MOST_REMEMBERED = 1 << 17  # entries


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

    def item(self, text: str) -> str | None:
        """What a value is in a basket. As in Weka's CLOPE, a zero is no item."""
        if text in ("", self.default):
            return None
        return self.name if self.is_numeric or len(self.labels or ()) == 2 else f"{self.name}={text}"

    def column(self, cells: Column, texts: list[str]) -> Column:
        """The cells, with these texts for their values."""
        column = cells.renamed([text or None for text in texts])
        return replace(column, name=self.name, nominal=self.labels is not None)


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
        options, body = replace(options, format=options.format or "table"), _Body(attributes, None, [], {})
        kind, size = ("sparse ARFF", size // 16) if is_sparse else ("ARFF", size)
        return TextFormat(options, body.parse, [kind], None, size)
    names = [attribute.name for attribute in attributes]
    roles = given_roles(names, options)
    stored = set() if like is None else {field.name for field in like.fields if field.role in ASIDE_ROLES}
    aside = [at for at, name in enumerate(names) if name in stored or roles.get(at) in ASIDE_ROLES]
    for role in set(roles.values()) & set(ASIDE_ROLES):  # a number will no longer be a position
        own = [names[at] for at in roles if roles[at] == role]
        named: dict[str, Any] = {role: own[0] if isinstance(getattr(options, role), str) else own}
        options = replace(options, **named)
    notes = ["sparse ARFF, in which a zero is no item (--format table makes it one)"]
    # A default label is an item, unless it means `no`. Each is then in every row, so chunks must be small.
    labelled = [at for at, a in enumerate(attributes) if a.labels and a.default.lower() not in _ABSENT]
    body, size = _Body(attributes, aside, labelled, {}), size // 16 if labelled else 2 * size
    return TextFormat(replace(options, format="baskets"), body.parse, notes, None, size)


class _Body(NamedTuple):
    """Parses rows. Cutting them at commas is fast, so the tokeniser runs only where that fails."""

    attributes: list[Attribute]
    aside: list[int] | None  # the attributes beside baskets; None for a table
    labelled: list[int]  # those that give every basket an item
    entries: dict[str, tuple[int, str, str | None]]  # what `_entry` has found, since chunks share most

    def parse(self, chunk: TextChunk) -> Parsed:
        data = chunk.data
        if re.search(rb"\n[\s%]", b"\n" + data):
            data = re.sub(rb"(?m)^[ \t]*(?:%.*)?\n", b"", data)
        try:
            is_dense = self.aside is None and not (b"{" in data and re.search(rb"\n\s*\{", b"\n" + data))
            return self._dense(data) if is_dense else self._sparse(data)
        except LineError as error:  # it has counted rows
            lines = [at for at, line in enumerate(chunk.data.decode().split("\n")) if _tokens(line)]
            raise LineError(lines[error.args[0]], error.args[1]) from None

    def _dense(self, data: bytes) -> Table:
        rows, width = parse_rows(data, ",", quoted=False), len(self.attributes)
        if not all(map(_ONE_VALUE.fullmatch, rows.cells.texts())):
            rows = Baskets.of_rows(_token_rows(data))
        for row in np.flatnonzero((lengths := np.diff(rows.starts)) != width)[:1]:
            raise LineError(row, f"has {counted(lengths[row], 'value')} for {width} attributes")
        pairs = ((each, rows.cells.take(slice(at, None, width))) for at, each in enumerate(self.attributes))
        return Table([each.column(cells, list(map(each.read, cells.texts()))) for each, cells in pairs], True)

    def _sparse(self, data: bytes) -> Parsed:
        rows, width = self._entry_rows(data), len(self.attributes)
        found = [self.entries.get(entry) or self._entry(entry) for entry in rows.cells.texts()]
        owners = np.repeat(np.arange(len(rows)), np.diff(rows.starts))
        positions = np.array([at for at, _, _ in found], int)[rows.cells.codes]
        for row in owners[positions == width][:1]:
            raise LineError(row, f"does not fit the {width:,} attributes of the header")
        places = np.sort(owners * width + positions, kind="stable")
        for place in places[1:][places[1:] == places[:-1]][:1]:
            raise LineError(place // width, f"gives {shown(self.attributes[place % width].name)} two values")

        filled = range(width) if self.aside is None else sorted({*self.aside, *self.labelled})
        check_growth(len(rows) * len(filled), len(data), "values, with those that sparse rows leave out,")
        whole, order = {}, np.flatnonzero(np.isin(positions, filled) if filled else [])
        order = order[np.argsort(positions[order], kind="stable")]
        for at, own in zip(
            filled, np.split(order, np.searchsorted(positions[order], filled[1:])), strict=False
        ):
            used, inverse = np.unique(rows.cells.codes[own], return_inverse=True)
            codes = np.full(len(rows), len(used), np.int32)
            codes[owners[own]] = inverse
            texts = [*(found[code][1] for code in used.tolist()), self.attributes[at].default]
            whole[at] = self.attributes[at].column(replace(rows.cells, codes=codes), texts).pruned()
        if self.aside is None:
            return Table(list(whole.values()), True)

        starts, cells = (
            rows.starts,
            rows.cells.renamed([None if at in whole else item for at, _, item in found]),
        )
        if columns := [whole[at] for at in self.labelled if at not in self.aside]:
            labels = [c.renamed([f"{c.name}={label}" for label in c.texts()]) for c in columns]
            cells = stack_columns([cells, *labels])
            parts = np.split(cells.codes, len(rows.cells) + len(rows) * np.arange(len(labels)))
            starts, codes = side_by_side(len(rows), [starts, *[None] * len(labels)], parts)
            cells = replace(cells, codes=codes)
        return Baskets(starts, cells, Table([whole[at] for at in self.aside], True))

    def _entry_rows(self, data: bytes) -> Baskets:
        """Rows of entries such as `3 red`. Dense rows may be among the sparse ones."""
        inner = (b"}\n" + data + b"{").replace(b"}\n{", b"\n")[1:]
        if len(inner) == len(data) - 2 * streams.count_lines(data):  # every row was in braces
            rows = parse_rows(inner, ",", quoted=False)
            pieces = rows.cells.texts()
            if all(piece in self.entries or not piece or _ENTRY.fullmatch(piece) for piece in pieces):
                is_filled = np.array(list(map(bool, pieces)), bool)
                return rows if is_filled.all() else rows.keeping(is_filled[rows.cells.codes])
        return Baskets.of_rows(list(map(self._entries_in, _token_rows(data))))

    def _entries_in(self, words: list[str]) -> list[str]:
        if words[0] != "{":  # a row of another length gets an entry that does not fit
            is_whole = len(words) == len(self.attributes)
            return [f"{at} {word}" for at, word in enumerate(words)] if is_whole else ["?"]
        if words[-1] != "}" or len(words) % 2:
            raise InputError(f"a sparse row is not pairs of an index and a value: {shown(' '.join(words))}")
        return list(map(" ".join, zip(words[1:-1:2], words[2::2], strict=True)))

    def _entry(self, entry: str) -> tuple[int, str, str | None]:
        """Its attribute's position, its text and its item. One that does not fit is after the last."""
        match = _ENTRY.fullmatch(entry)
        if not match or (at := int(match[1][:20])) >= len(self.attributes):
            return len(self.attributes), "", None
        text = self.attributes[at].read(match[2])
        found = at, text, self.attributes[at].item(text)
        return self.entries.setdefault(entry, found) if len(self.entries) < _MOST_REMEMBERED else found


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


def _token_rows(data: bytes) -> list[list[str]]:
    """The tokens of each row, still quoted, and without the row's weight."""
    rows = filter(None, map(_tokens, data.decode().split("\n")))
    return [words[:-3] if len(words) > 3 and words[-3::2] == ["{", "}"] else words for words in rows]
