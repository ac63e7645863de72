"""Reads Parquet files and workbooks."""

import csv
import io
from dataclasses import replace
from typing import Any

import pyarrow as pa

from mpiclope.core.errors import InputError
from mpiclope.core.text import listed
from mpiclope.data.codebook import Codebook
from mpiclope.data.columns import Baskets, Parsed, as_text, plain
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.delimited import read_delimited
from mpiclope.readers.guessing.plan import final_format, format_of
from mpiclope.readers.guessing.sample import SNIFFED_ROWS
from mpiclope.readers.streams import TextReader
from mpiclope.readers.typed_columns import from_arrow_table

_INDEX = "__index_level_0__"  # pandas writes a frame's row labels under this name


def read_parquet(source: Any, options: ReadOptions, like: Codebook | None) -> tuple[Parsed, ReadOptions]:
    from pyarrow.parquet import ParquetFile

    try:
        declared = ParquetFile(source).schema_arrow
        head = next(ParquetFile(source).iter_batches(SNIFFED_ROWS), None) or declared.empty_table()
        # Parquet keeps recurring text in dictionaries, so asking for those skips decoding and coding again.
        texts = [
            name
            for name, cells in zip(declared.names, head.columns, strict=True)
            if cells.type in (pa.string(), pa.large_string()) and 2 * len(cells.unique()) < len(cells)
        ]
        file = ParquetFile(source, read_dictionary=texts)
        names = [name for name in declared.names if name != _INDEX]
        unread, blank = _ignored_bytes(declared, options, like), pa.nulls(file.metadata.num_rows)
        arrays = (blank if name in unread else file.read([name]).column(0) for name in names)
        parsed = from_arrow_table(declared, arrays, names)
    except pa.ArrowException as error:
        raise InputError(f"it is not a readable Parquet file: {str(error).splitlines()[0]}") from None
    parsed = replace(parsed, notes=["Parquet"])
    if isinstance(parsed, Baskets):
        if options.format not in (None, "baskets"):
            raise InputError(f"its column of lists holds baskets, which cannot be read as {options.format}")
        return parsed, replace(options, format="baskets")
    if options.format or not len(parsed):
        return parsed, replace(options, format=options.format or "table")
    sampled = min(SNIFFED_ROWS, 50 + 10_000 // len(parsed.columns))
    cells = [map(_cell_text, column.take(slice(sampled)).cells().to_pylist()) for column in parsed.columns]
    rows = list(zip(*cells, strict=True))
    row_format = format_of(parsed.names, rows, None, options)
    return parsed, replace(options, format=final_format(row_format, parsed.names, rows, None))


def _ignored_bytes(schema: pa.Schema, options: ReadOptions, like: Codebook | None) -> set[str]:
    """The binary columns that are left out. They need not be text, so decoding them could fail."""
    binary = {field.name for field in schema if "binary" in str(field.type) and not field.type.num_fields}
    asked = {plain(name) for columns in options.ignore for name in (columns, *columns.split(","))}
    asked |= {plain(field.name) for field in (like.fields if like else ()) if field.role == "ignore"}
    return {name for name in binary if plain(name) in asked}


def read_workbook(source: Any, options: ReadOptions, like: Codebook | None) -> tuple[Parsed, ReadOptions]:
    """Writes the sheet out as CSV, so that titles, header and format are guessed by the same rules."""
    try:
        from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum
    except ImportError:
        raise InputError("reading a workbook needs `pip install python-calamine`") from None
    try:
        book = CalamineWorkbook.from_filelike(source)
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        names = visible if options.sheet is None else [_find_sheet(options.sheet, book.sheet_names)]
        every_sheet = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    except CalamineError as error:
        raise InputError(f"it is not a readable workbook ({error}); unpack a zip archive first") from None
    if not (sheets := {name: sheet for name, sheet in every_sheet.items() if sheet.height}):
        raise InputError("it is empty")
    # A cover or a sheet of notes is too small to be taken for the data.
    usable = [name for name, sheet in sheets.items() if sheet.height > 2 and sheet.width > 1] or list(sheets)
    if len(usable) > 1:
        raise InputError(f"it has several sheets ({listed(usable)}): choose one with --sheet")
    file = io.StringIO()
    rows = ([c if type(c) is str else _cell_text(c) for c in row] for row in sheets[usable[0]].iter_rows())
    csv.writer(file, lineterminator="\n").writerows(rows)
    file.seek(0)
    parsed, decided = read_delimited(TextReader(file), "", replace(options, separator=","), like)
    notes = [f"sheet {listed(usable)}, with {'a' if decided.header else 'no'} header", *parsed.notes[1:]]
    return replace(parsed, notes=notes), replace(decided, separator=None)


def _find_sheet(wanted: str, names: list[str]) -> str:
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    if found := (by_number | {plain(name): name for name in names}).get(plain(wanted)):
        return found
    raise InputError(f"there is no sheet {wanted!r}: the sheets are {listed(names, 12)}")


def _cell_text(value: Any) -> str:
    return "" if value is None else as_text(value)
