"""Workbooks. A sheet is written out as CSV, so that its header and format are guessed by the same rules."""

import csv
import io
import re
import zipfile
import zlib
from contextlib import suppress
from functools import reduce
from typing import Any

from mpiclope.core.errors import InputError
from mpiclope.core.text import listed
from mpiclope.data.columns import as_text, plain
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.limits import MAX_SHEET_CELLS, check_growth, check_limit

_EXTENT = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')


def sheet_as_csv(source: Any, options: ReadOptions) -> tuple[str, io.StringIO]:
    """The name and the text of the sheet that has the data."""
    _check_declared_sizes(source)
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
    rows = ([c if type(c) is str else as_text(c) for c in row] for row in sheets[usable[0]].iter_rows())
    csv.writer(file, lineterminator="\n").writerows(rows)
    file.seek(0)
    return usable[0], file


def _check_declared_sizes(source: Any) -> None:
    """calamine takes memory for every cell from a sheet's first to its last."""
    with suppress(zipfile.BadZipFile, zlib.error), zipfile.ZipFile(source) as archive:
        parts = archive.infolist()
        check_growth(
            sum(part.file_size for part in parts), sum(part.compress_size for part in parts), "bytes"
        )
        for part in (part for part in parts if "worksheets/" in part.filename):
            with archive.open(part) as xml:
                for letters, rows in _EXTENT.findall(xml.read(4096)):
                    cells = int(rows) * reduce(lambda number, letter: 26 * number + letter - 64, letters, 0)
                    check_limit(
                        cells, MAX_SHEET_CELLS, "cells in a sheet", ": delete its empty rows and columns"
                    )
    source.seek(0)


def _find_sheet(wanted: str, names: list[str]) -> str:
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    if found := (by_number | {plain(name): name for name in names}).get(plain(wanted)):
        return found
    raise InputError(f"there is no sheet {wanted!r}: the sheets are {listed(names, 12)}")
