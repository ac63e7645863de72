"""Opens the files of an input by their content, makes one plan for them, and lines up their pieces."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from mpiclope.core.errors import InputError
from mpiclope.core.mpi import Ranks
from mpiclope.core.text import counted, listed
from mpiclope.data.codebook import ITEM_ROLES, Codebook, Field
from mpiclope.data.columns import Column, Parsed, Table, column_names, plain
from mpiclope.options.reading import ReadOptions
from mpiclope.readers import streams
from mpiclope.readers.formats.arff import arff_format, is_arff
from mpiclope.readers.formats.delimited import delimited_format
from mpiclope.readers.formats.parquet import open_parquet
from mpiclope.readers.formats.structured import structured_format
from mpiclope.readers.formats.workbook import sheet_as_csv
from mpiclope.readers.opened import Opened, Piece, TextFormat
from mpiclope.readers.parallel.byte_ranges import file_pieces
from mpiclope.readers.parallel.dealing import Chunked, opened_in_shares, patiently
from mpiclope.readers.parallel.text_chunks import ChunkedText, rest_of_pipe
from mpiclope.readers.paths import Files, partitions
from mpiclope.readers.plan import ReadingPlan, plan_reading
from mpiclope.readers.roles import with_stored
from mpiclope.readers.streams import TextChunk, counting_from, label_of, naming

HDF5 = b"\x89HDF"
_PARQUET = b"PAR1\x15"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_FORMAT_NAMES = {"table": "a table", "baskets": "baskets", "long": "the long format"}


class _File(NamedTuple):
    """How one file's chunks get the columns of the first file, in its order."""

    name: str
    opened: Opened
    partition: dict[str, str]
    source: str  # the name of the first file
    model: Parsed  # a chunk of that file
    takes_late_columns: bool

    def read(self, chunk: Any) -> Parsed:
        with counting_from(getattr(chunk, "first_line", int)):
            parsed = _with_constants(self.opened.parse(chunk), self.partition)
        if isinstance(parsed, Table) and isinstance(self.model, Table):
            return self._matched(parsed, self.model, len(parsed))
        if isinstance(parsed, Table) or isinstance(self.model, Table):
            raise InputError(f"it is not of one layout with {self.source}")
        return replace(parsed, beside=self._matched(parsed.beside, self.model.beside, len(parsed)))

    def _matched(self, table: Table, model: Table, n_rows: int) -> Table:
        """Columns are matched by name where both tables have names, and else by position."""
        columns, names, late = table.columns, model.names, []
        if table.names == names:
            return table
        if model.named and table.named:
            key = plain if len(set(map(plain, table.names))) == len(columns) else str
            by_name, blank = {key(c.name): c for c in columns}, Column.filled_with("", "", n_rows)
            lacking = [name for name in names if key(name) not in by_name]
            columns = [by_name.pop(key(name), blank) for name in names]
            if lacking and not self.opened.omits_columns:
                raise InputError(f"it lacks columns that {self.source} has: {listed(lacking)}")
            if (late := list(by_name.values())) and not self.opened.omits_columns:
                raise InputError(f"it has columns that {self.source} lacks: {listed([c.name for c in late])}")
        if len(columns) != len(names):
            raise InputError(f"it has {counted(len(columns), 'column')}, but {self.source} has {len(names)}")
        columns = [replace(column, name=name) for column, name in zip(columns, names, strict=True)]
        return Table(columns + late * self.takes_late_columns, model.named, table.tally)


def _with_constants(parsed: Parsed, values: dict[str, str]) -> Parsed:
    """With a column of one value for each of these names that it lacks, unless its rows are ragged text."""
    table = parsed if isinstance(parsed, Table) else parsed.beside
    keys = [key for key in values if key not in table.names and not getattr(parsed, "ordered", False)]
    if not keys:
        return parsed
    added = [Column.filled_with(key, values[key], len(parsed)) for key in keys]
    table = replace(table, columns=table.columns + added)
    return table if isinstance(parsed, Table) else replace(parsed, beside=table)


def open_inputs(
    ranks: Ranks, files: Files, options: ReadOptions, known: Codebook | None, as_written: bool = False
) -> tuple[ReadingPlan, Chunked[Any]]:
    """Collective. The root plans by the first file. The plan shapes the chunks, unless `as_written`."""
    names, options = files.names, ranks.together(lambda: with_stored(options, known))
    values = partitions(names, [*options.columns, *(known.column_names if known else ())])
    own: dict[int, Opened] = {}

    def open_first() -> tuple[ReadingPlan, Parsed, bool]:
        with naming(names[0]):
            first = own[0] = _open(names[0], options, known, files.are_shared)
            sample, awaited = _with_constants(first.sample, values[0]), []
            if known is not None and known.named and first.omits_columns and isinstance(sample, Table):
                clustered = {plain(f.name): f.name for f in known.fields if f.role in ITEM_ROLES}
                present = set(map(plain, sample.names))
                awaited = [name for key, name in clustered.items() if key not in present]
            sample = _with_constants(sample, dict.fromkeys(awaited, ""))
            plan = replace(
                plan_reading(sample, first.options, known, not first.omits_columns), awaited=awaited
            )
        return plan, sample.take(slice(0)), files.are_shared and not first.is_in_memory

    def open_later(at: int) -> Opened:
        with naming(names[at]):
            return _open(names[at], later, like, files.are_shared)

    planned: Any = patiently(ranks, open_first if ranks.is_root else lambda: None)
    plan, model, is_shared = ranks.broadcast_object(planned)
    like = known or _as_codebook(plan, model, values[0])
    later = replace(options, format=plan.options.format, missing_values=plan.options.missing_values)
    opened = opened_in_shares(ranks, own, len(names), open_later, is_shared)
    takes_late_columns = known is None and isinstance(model, Table) and plan.options.format != "long"
    readers, pieces, notes = [], [], []
    for at, name in enumerate(names):
        each = opened[at]
        readers.append(_File(name, each, values[at], names[0], model, takes_late_columns))
        pieces += [piece._replace(chunks=partial(_numbered, at, name, piece.chunks)) for piece in each.pieces]
        notes += [f"{name}: {note}" if names[1:] else note for note in each.notes[1:]]
    count = f"{counted(len(names), 'file')} " if names[1:] else ""
    kind = f"{count}read as {_FORMAT_NAMES[plan.options.format or 'table']}: {opened[0].notes[0]}"
    plan = replace(plan, notes=[kind, *notes, *plan.notes])
    lack = f"{label_of(names[0])}: it {'has a header but no rows' if plan.named else 'is empty'}"
    shape = (lambda chunk: chunk) if as_written else plan.shaped
    return plan, Chunked(pieces, partial(_parse, readers, shape), is_shared, shape(model), lack)


def _as_codebook(plan: ReadingPlan, model: Parsed, partition: dict[str, str]) -> Codebook:
    """What a later file should be like."""
    names = model.names if isinstance(model, Table) else column_names(model.header, len(model.header))
    roles = {field.name: field.role for field in plan.fields}
    fields = [Field(name, roles.get(name, "category")) for name in names if name not in partition]
    return Codebook(plan.options, [], None, fields, plan.named)


def _numbered(at: int, name: str, chunks: Callable[[], Iterable[Any]]) -> Iterator[tuple[int, Any]]:
    with naming(name):
        yield from ((at, chunk) for chunk in chunks())


def _parse(readers: list[_File], shape: Callable[[Parsed], Parsed], numbered: tuple[int, Any]) -> Parsed:
    at, chunk = numbered
    with naming(readers[at].name):
        return shape(readers[at].read(chunk))


def _open(name: str, options: ReadOptions, like: Codebook | None, is_shared: bool) -> Opened:
    with ExitStack() as stack:
        stream, is_file = streams.open_bytes(name, stack), name != "-" and Path(name).is_file()
        with streams.decompressing():
            magic, is_plain = stream.peek(8), is_file and streams.is_plain_file(stream)
            if magic.startswith((_PARQUET, *_WORKBOOKS)) and not is_plain:
                stream = io.BytesIO(stream.read())  # these formats are read out of order
        if magic.startswith(HDF5):
            raise InputError("an encoded input must be a plain file, and the only input")
        if magic.startswith(_PARQUET):
            return open_parquet(name if is_plain else stream.getvalue(), options, like)
        if magic.startswith(_WORKBOOKS):
            sheet, file = sheet_as_csv(stream, options)
            form, sample = _look_at(text := ChunkedText(file), "", replace(options, separator=","), like)
            kind = f"sheet {listed([sheet])}, with {'a' if form.options.header else 'no'} header"
            notes = [kind, *form.notes[1:]]
            piece = Piece(len(file.getvalue()), partial(text.chunks, ",", form.chunk_size))
            return Opened(replace(form.options, separator=None), sample, form.parse, [piece], notes, True)
        encoding = options.encoding or "utf-8-sig"
        form, sample = _look_at(text := ChunkedText(streams.decoded(stream, encoding)), name, options, like)
        if is_file:
            pieces = file_pieces(name, encoding, text.line, form, is_shared and is_plain)
        else:
            pieces = [Piece(0, partial(rest_of_pipe, stack.pop_all(), text, form.separator, form.chunk_size))]
        return Opened(form.options, sample, form.parse, pieces, form.notes, not is_file, form.omits_columns)


def _look_at(
    text: ChunkedText, name: str, options: ReadOptions, like: Codebook | None
) -> tuple[TextFormat, Parsed]:
    """Skips what is above the rows, and parses the first of them."""
    skipped = options.skip_rows
    if skipped is None and like is not None and like.options.skip_rows:  # unless this file has no such lines
        first = {plain(cell.strip('"')) for cell in re.split(r"[,;|\t\n]", "".join(text.head()[:1]))} - {""}
        is_clean = 2 * len(first & set(map(plain, [*like.column_names, *like.values]))) > len(first)
        options = options if is_clean else replace(options, skip_rows=like.options.skip_rows)
    text.skip(options.skip_rows or 0)
    with counting_from(lambda: text.line):
        form = arff_format(text, options, like) if is_arff(text, name) else None
        form = form or structured_format(text.head(), name, options)
        form = form or delimited_format(text, name, options, like)
        if form.sample_size is None:
            return form, form.parse(TextChunk(b"", int, False))
        return form, form.parse(text.sample(form.separator, form.sample_size))
