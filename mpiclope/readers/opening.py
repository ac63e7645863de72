"""Opens the files of an input by their content, makes one plan for them, and lines up their pieces."""

import codecs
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
from mpiclope.data.codebook import Codebook, Field
from mpiclope.data.columns import Column, Parsed, Table, column_names, plain
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.formats.arff import arff_format, is_arff
from mpiclope.readers.formats.delimited import delimited_format
from mpiclope.readers.formats.parquet import open_parquet
from mpiclope.readers.formats.structured import structured_format
from mpiclope.readers.formats.workbook import sheet_as_csv
from mpiclope.readers.opened import Opened, Piece, TextFormat
from mpiclope.readers.parallel.byte_ranges import byte_ranges
from mpiclope.readers.parallel.dealing import Chunked, patiently
from mpiclope.readers.paths import Files, partitions
from mpiclope.readers.plan import ReadingPlan, plan_reading
from mpiclope.readers.streams import (
    TextChunk,
    TextReader,
    counting_from,
    decompressing,
    is_plain_file,
    naming,
    open_bytes,
)

HDF5 = b"\x89HDF"
_PARQUET = b"PAR1\x15"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_FORMAT_NAMES = {"table": "a table", "baskets": "baskets", "long": "the long format"}


class Inputs(NamedTuple):
    plan: ReadingPlan
    chunked: Chunked[Parsed]  # whose chunks come out shaped by the plan
    empty: Parsed  # such a chunk, with no rows
    without_rows: str  # what to say if there are none


class _File(NamedTuple):
    """How one file's chunks get the columns of the first file, in its order."""

    name: str
    parse: Callable[[Any], Parsed]
    partition: dict[str, str]
    first: tuple[str, Parsed] | None = None  # its name, and a chunk of it
    omits_columns: bool = False

    def read(self, chunk: Any) -> Parsed:
        with counting_from(getattr(chunk, "first_line", int)):
            return self.matched(self.parse(chunk))

    def matched(self, parsed: Parsed) -> Parsed:
        table = parsed if isinstance(parsed, Table) else parsed.beside
        keys = [
            key for key in self.partition if key not in table.names and not getattr(parsed, "ordered", False)
        ]
        columns = table.columns + [Column.filled_with(key, self.partition[key], len(parsed)) for key in keys]
        table = replace(table, columns=columns)
        if self.first is not None:
            source, model = self.first
            if type(model) is not type(parsed):
                raise InputError(f"it is not of one layout with {source}")
            table = _with_columns_of(
                model if isinstance(model, Table) else model.beside,
                source,
                table,
                len(parsed),
                self.omits_columns,
            )
        return table if isinstance(parsed, Table) else replace(parsed, beside=table)


def _with_columns_of(model: Table, source: str, table: Table, n_rows: int, omits_columns: bool) -> Table:
    """Columns are matched by name where both tables have names, and else by position."""
    columns, names = table.columns, model.names
    if table.names == names:
        return table
    if model.named and table.named:
        by_name = {plain(column.name): column for column in columns}
        if (lacking := [name for name in names if plain(name) not in by_name]) and not omits_columns:
            raise InputError(f"it lacks columns that {source} has: {listed(lacking)}")
        if extra := [by_name[key].name for key in by_name.keys() - set(map(plain, names))]:
            raise InputError(f"it has columns that the first rows of {source} lack: {listed(sorted(extra))}")
        columns = [by_name.get(plain(name)) or Column.filled_with(name, "", n_rows) for name in names]
    if len(columns) != len(names):
        raise InputError(f"it has {counted(len(columns), 'column')}, but {source} has {len(names)}")
    return Table(
        [replace(c, name=name) for c, name in zip(columns, names, strict=True)], model.named, table.tally
    )


def open_inputs(
    ranks: Ranks, files: Files, options: ReadOptions, known: Codebook | None, as_written: bool = False
) -> Inputs:
    """Collective. The root plans by the first file. If all ranks can, they share out the others to open.

    Chunks that are `as_written` are not shaped by the plan.
    """
    names = files.names
    values = partitions(names, [*options.columns, *(known.column_names if known else ())])
    own: dict[int, Opened] = {}

    def open_first() -> tuple[ReadingPlan, Parsed, bool]:
        with naming(names[0]):
            first = own[0] = _open(names[0], options, known, files.are_shared)
            sample = _File(names[0], first.parse, values[0]).matched(first.sample)
            plan = plan_reading(sample, first.options, known)
        return plan, sample.take(slice(0)), files.are_shared and not first.is_in_memory

    planned: Any = patiently(ranks, open_first if ranks.is_root else lambda: None)
    plan, model, is_shared = ranks.broadcast_object(planned)
    like = known or _as_codebook(plan, model, values[0])
    later = replace(options, format=plan.options.format, missing_values=plan.options.missing_values)

    def open_others() -> None:
        size = ranks.size if is_shared else 1
        for at in range(1, len(names)):
            if at * size // len(names) == ranks.rank:
                with naming(names[at]):
                    own[at] = _open(names[at], later, like, files.are_shared)

    patiently(ranks, open_others)
    brief = {
        at: each._replace(sample=model, pieces=each.pieces if is_shared else []) for at, each in own.items()
    }
    opened = {at: each for part in ranks.allgather(brief) for at, each in part.items()} | own
    readers, pieces, notes = [], [], []
    for at, name in enumerate(names):
        each = opened[at]
        readers.append(_File(name, each.parse, values[at], (names[0], model), each.omits_columns))
        pieces += [piece._replace(chunks=partial(_numbered, at, name, piece.chunks)) for piece in each.pieces]
        notes += [f"{name}: {note}" if names[1:] else note for note in each.notes[1:]]
    count = f"{counted(len(names), 'file')} " if names[1:] else ""
    kind = f"{count}read as {_FORMAT_NAMES[plan.options.format or 'table']}: {opened[0].notes[0]}"
    plan = replace(plan, notes=[kind, *notes, *plan.notes])
    lack = (
        "has no rows after @data"
        if "ARFF" in kind
        else "has a header but no rows"
        if plan.named
        else "is empty"
    )
    shape = (lambda chunk: chunk) if as_written else plan.shaped
    chunked = Chunked(pieces, partial(_parse, readers, shape), is_shared)
    return Inputs(
        plan, chunked, shape(model), f"{'standard input' if names[0] == '-' else names[0]}: it {lack}"
    )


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
        stream, is_file = open_bytes(name, stack), name != "-" and Path(name).is_file()
        with decompressing():
            magic, is_plain = stream.peek(8), is_file and is_plain_file(stream)
            if magic.startswith((_PARQUET, *_WORKBOOKS)) and not is_plain:
                stream = io.BytesIO(stream.read())  # these formats are read out of order
        if magic.startswith(HDF5):
            raise InputError("an encoded input must be a plain file, and the only input")
        if magic.startswith(_PARQUET):
            return open_parquet(name if is_plain else stream.getvalue(), options, like)
        if magic.startswith(_WORKBOOKS):
            sheet, file = sheet_as_csv(stream, options)
            form, sample = _look_at(text := TextReader(file), "", replace(options, separator=","), like)
            notes = [
                f"sheet {listed([sheet])}, with {'a' if form.options.header else 'no'} header",
                *form.notes[1:],
            ]
            piece = Piece(len(file.getvalue()), partial(text.chunks, ",", form.chunk_size))
            return Opened(replace(form.options, separator=None), sample, form.parse, [piece], notes, True)
        encoding = options.encoding or "utf-8-sig"
        form, sample = _look_at(text := TextReader(io.TextIOWrapper(stream, encoding)), name, options, like)
        pieces = []
        if is_shared and is_plain and codecs.lookup(encoding).name.startswith("utf-8"):
            pieces = byte_ranges(Path(name), text.line, form.separator, form.chunk_size)
        if not is_file:
            pieces = [Piece(0, partial(_rest, stack.pop_all(), text, form.separator, form.chunk_size))]
        elif not pieces:
            again = partial(_again, name, encoding, text.line, form.separator, form.chunk_size)
            pieces = [Piece(Path(name).stat().st_size, again)]
        return Opened(form.options, sample, form.parse, pieces, form.notes, not is_file, form.omits_columns)


def _look_at(
    text: TextReader, name: str, options: ReadOptions, like: Codebook | None
) -> tuple[TextFormat, Parsed]:
    """Skips what is above the rows, and parses the first of them."""
    skipped = options.skip_rows
    if skipped is None and like is not None and like.options.skip_rows:  # unless this file has no such lines
        first = {plain(cell.strip('"')) for cell in re.split(r"[,;|\t\n]", "".join(text.head()[:1]))} - {""}
        is_clean = 2 * len(first & set(map(plain, [*like.column_names, *like.values]))) > len(first)
        options = options if is_clean else replace(options, skip_rows=like.options.skip_rows)
    text.skip(options.skip_rows or 0)
    with counting_from(lambda: text.line):
        if is_arff(text, name):
            form = arff_format(text, options, like)
        else:
            form = structured_format(text.head(), name, options) or delimited_format(
                text, name, options, like
            )
        is_needed = form.sample_size is not None
        chunk = (
            text.sample(form.separator, form.sample_size or 0) if is_needed else TextChunk(b"", int, False)
        )
        return form, form.parse(chunk)


def _rest(stack: ExitStack, text: TextReader, separator: str | None, size: int) -> Iterator[TextChunk]:
    with stack:
        yield from text.chunks(separator, size)


def _again(name: str, encoding: str, line: int, separator: str | None, size: int) -> Iterator[TextChunk]:
    with ExitStack() as stack:
        text = TextReader(io.TextIOWrapper(open_bytes(name, stack), encoding))
        text.skip(line - 1)
        yield from text.chunks(separator, size)
