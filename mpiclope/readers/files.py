"""Reads files of any supported format. Their content tells the format, not their name."""

import ctypes
import io
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import get_args

import pyarrow as pa

from mpiclope.core.errors import InputError
from mpiclope.core.text import counted
from mpiclope.data.codebook import Codebook, Field, Role
from mpiclope.data.columns import Baskets, Parsed, Table, column_names, plain
from mpiclope.data.dataset import Dataset, Source
from mpiclope.options.reading import NO_OPTIONS, ReadOptions, flag_of
from mpiclope.readers.arff import is_arff, read_arff
from mpiclope.readers.binary_formats import read_parquet, read_workbook
from mpiclope.readers.delimited import read_delimited
from mpiclope.readers.roles import given_roles
from mpiclope.readers.stacking import stack_baskets, stack_tables
from mpiclope.readers.streams import TextReader, decompressing, is_plain_file, opened
from mpiclope.readers.to_dataset import renumbered, to_dataset, with_stored
from mpiclope.records.inputs import load_dataset

Paths = Sequence[str | Path]
_HDF5 = b"\x89HDF"
_PARQUET = b"PAR1\x15"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_FORMAT_NAMES = {"table": "a table", "baskets": "baskets", "long": "the long format"}


def read_files(
    paths: Paths, options: ReadOptions = NO_OPTIONS, *, known: Codebook | None = None, grow: bool = False
) -> Dataset:
    """The files' transactions, one file after the other. `-` is standard input.

    With `known`, its choices, bins and item numbers are reused. Items that it lacks are left out and
    counted or, with `grow`, numbered after the others.
    """
    names = list(map(str, paths))
    if len(names) == 1 and _is_encoded(names[0]):
        dataset = _read_encoded(names[0], options)
        dataset = dataset if known is None else renumbered(dataset, known, grow)
    else:
        dataset = to_dataset(*_parse_all(names, with_stored(options, known), known), known, grow)
        release_memory()
    if known is None and not len(dataset.transactions.items):
        raise InputError(f"{names[0]}: it has no items to cluster")
    return replace(dataset, sources=sources(names))


def sources(paths: Paths) -> list[Source]:
    return [Source(str(path), 0 if str(path) == "-" else Path(path).stat().st_size) for path in paths]


def read_table(paths: Paths, options: ReadOptions = NO_OPTIONS) -> Table:
    """The files' columns, with no roles chosen and no items numbered."""
    as_table = replace(options, format="table", basket=None, item=None)
    table, _ = _parse_all(list(map(str, paths)), as_table, None)
    assert isinstance(table, Table)
    return table


def _is_encoded(name: str) -> bool:
    if name == "-" or not os.path.isfile(name):  # noqa: PTH113 (Path's own test raises on a name that is too long)
        return False  # looking at the start of a pipe would consume it
    with opened(name) as stream:
        return is_plain_file(stream) and stream.peek(4).startswith(_HDF5)


def _read_encoded(name: str, options: ReadOptions) -> Dataset:
    """Opens a file from `mpiclope encode`. Its reading options may be repeated, but not changed."""
    dataset = load_dataset(Path(name))
    stored = dataset.codebook
    if dataset.truth is not None and plain(options.truth or "") == plain(dataset.truth.name):
        options = replace(options, truth=None)
    roles = given_roles(stored.column_names, options) if stored.fields else {}
    differing: list[str] = [role for at, role in roles.items() if stored.fields[at].role != role]
    differing += [
        option
        for option, value in options.given().items()
        if value != getattr(stored.options, option) and not (roles and option in get_args(Role))
    ]
    if differing:
        raise InputError(f"{name} is already encoded: give {flag_of(differing[0])} to `mpiclope encode`")
    return dataset


def _parse_all(names: list[str], options: ReadOptions, like: Codebook | None) -> tuple[Parsed, ReadOptions]:
    if names.count("-") > 1:
        raise InputError("standard input can be read only once")
    first, decided = _parse(names[0], options, like)
    if like is None:
        columns = first.names if isinstance(first, Table) else column_names(first.header, len(first.header))
        named = first.named if isinstance(first, Table) else bool(columns)
        like = Codebook(decided, [], None, [Field(name, "category") for name in columns], named)
    parts = [first, *(_parse(name, replace(options, format=decided.format), like)[0] for name in names[1:])]
    if len({type(part) for part in parts}) > 1:
        raise InputError("the inputs are not all of one layout")
    tables = [part if isinstance(part, Table) else part.beside for part in parts]
    table = stack_tables(tables, names)
    whole: Parsed = table
    if isinstance(first, Baskets):
        whole = replace(stack_baskets([part for part in parts if isinstance(part, Baskets)]), beside=table)
    files = f"{counted(len(names), 'file')} " if names[1:] else ""
    notes = [f"{files}read as {_FORMAT_NAMES[decided.format or 'table']}: {first.notes[0]}"]
    for name, part in zip(names, parts, strict=True):
        notes += [f"{name}: {note}" if names[1:] else note for note in part.notes[1:]]
    del first, parts, tables
    release_memory()
    return replace(whole, notes=notes), decided


def _parse(name: str, options: ReadOptions, like: Codebook | None) -> tuple[Parsed, ReadOptions]:
    """One file's cells, whose first note says how it is written, and the options with what was guessed."""
    with opened(name) as stream:
        with decompressing():
            magic = stream.peek(8)
            if magic.startswith((_PARQUET, *_WORKBOOKS)) and not is_plain_file(stream):
                stream = io.BytesIO(stream.read())  # these formats are read out of order
        if magic.startswith(_HDF5):
            raise InputError("an encoded input must be a plain file, and the only input")
        if magic.startswith(_PARQUET):
            return read_parquet(stream, options, like)
        if magic.startswith(_WORKBOOKS):
            return read_workbook(stream, options, like)
        text = TextReader(io.TextIOWrapper(stream, options.encoding or "utf-8-sig"))
        if is_arff(text, name):
            return read_arff(text, options, like)
        return read_delimited(text, name, options, like)


def release_memory() -> None:
    """Gives freed memory back to the system. Arrow and glibc would keep it, which adds to the peak."""
    pa.default_memory_pool().release_unused()
    with suppress(AttributeError):  # only glibc has it
        ctypes.CDLL(None).malloc_trim(0)
