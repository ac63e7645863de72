"""The labels file: a row for every input transaction, as CSV or Parquet."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from xopen import xopen

from mpiclope.core.errors import InputError
from mpiclope.core.files import replacing
from mpiclope.core.paths import STANDARD_STREAM, Location, standard_output
from mpiclope.core.text import FORMULA, NUMBER, for_spreadsheet
from mpiclope.data.arrays import text_array, text_buffers, to_arrow
from mpiclope.data.columns import Column, column_names
from mpiclope.data.labelled import LabelledRows

_NEEDS_QUOTES = r'[",;\t\r\n]'  # many spreadsheets split at a semicolon, which could then start a formula
_OTHER_FORMATS = (".h5", ".hdf5", ".xlsx", ".xls", ".json", ".npy", ".arff", ".html")


def check_labels_name(destination: Location | None) -> None:
    if destination is not None and Path(destination).suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"cannot write {destination}: a table goes to .csv, .tsv, .csv.gz or .parquet")


def write_labels(destination: Location, blocks: Iterable[LabelledRows]) -> None:
    """The identifiers, or else row numbers from 1; then `cluster`; then the extras, where NaN is empty.

    There is at least one block. The text of a CSV file does not depend on where the blocks were cut.
    """
    write_tables(destination, _tables(blocks))


def write_tables(destination: Location, tables: Iterator[pa.Table]) -> None:
    """The parts of one table, in the format that the file's name asks for."""
    if str(destination) == STANDARD_STREAM:
        with standard_output() as stream:
            _write_csv(tables, stream, ",")
        return
    name = Path(destination).name.lower()
    packing = "gz" if name.endswith(".gz") else None
    with replacing(Path(destination)) as temporary, xopen(temporary, "wb", threads=0, format=packing) as file:
        if name.endswith((".parquet", ".pq")):
            _write_parquet(tables, file)
        else:
            _write_csv(tables, file, "\t" if name.removesuffix(".gz").endswith(".tsv") else ",")


def _tables(blocks: Iterable[LabelledRows]) -> Iterator[pa.Table]:
    n_rows = 0
    for labels, identifiers, _, extras in blocks:
        keys = [column.cells() for column in identifiers] or [to_arrow(np.arange(len(labels)) + (n_rows + 1))]
        results, n_rows = {"cluster": labels, **(extras or {})}, n_rows + len(labels)
        # The results keep their names, and an identifier that has one of them gives way.
        names = [*results, *([column.name for column in identifiers] or ["row"])]
        yield pa.Table.from_arrays(
            [*keys, *map(_cells, results.values())],
            [*column_names(names, len(names))[len(results) :], *results],
        )


def _cells(values: np.ndarray | Column) -> pa.Array:
    return values.cells() if isinstance(values, Column) else to_arrow(values, values == values)


def _write_parquet(tables: Iterator[pa.Table], file: BinaryIO) -> None:
    from pyarrow import parquet

    first = next(tables)
    with parquet.ParquetWriter(file, first.schema) as writer:
        for table in filter(len, chain([first], tables)):
            writer.write_table(table)


def _write_csv(tables: Iterator[pa.Table], file: BinaryIO, separator: str) -> None:
    from pyarrow import csv

    first = next(tables)
    header = separator.join(_quoted(for_spreadsheet(name)) for name in first.column_names)
    file.write(f"{header}\n".encode())
    unquoted = csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style="none", batch_size=1 << 14
    )
    for table in chain([first], tables):
        if any(need_care := list(map(_needs_care, table.columns))):
            file.write(_careful_lines(table, need_care, separator))
        else:
            csv.write_csv(table, file, unquoted)


def _needs_care(cells: pa.ChunkedArray) -> bool:
    if not pa.types.is_large_string(cells.type):
        return False
    import pyarrow.compute as pc

    return bool(pc.any(pc.match_substring_regex(cells, f"{FORMULA}|{_NEEDS_QUOTES}")).as_py())


def _careful_lines(table: pa.Table, need_care: list[bool], separator: str) -> memoryview:
    """Quotes only the cells that need it. Arrow's own writer quotes every text or none."""
    import pyarrow.compute as pc

    quote, between, end, nothing = text_array(['"', separator, "\n", ""])
    columns = []
    for cells, needs_care in zip(table.columns, need_care, strict=True):
        if needs_care:
            cells = _without_formulas(cells)
            quoted = pc.binary_join_element_wise(
                quote, pc.replace_substring(cells, '"', '""'), quote, nothing
            )
            cells = pc.if_else(pc.match_substring_regex(cells, _NEEDS_QUOTES), quoted, cells)
        columns.append(cells.cast(pa.large_string()))
    lines = pc.binary_join_element_wise(*columns, between, null_handling="replace")
    return text_buffers(pc.binary_join_element_wise(lines, end, nothing).combine_chunks())[1].data


def _without_formulas(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """`text.for_spreadsheet`, for a whole column."""
    import pyarrow.compute as pc

    runs = pc.and_not(pc.match_substring_regex(cells, FORMULA), pc.match_substring_regex(cells, NUMBER))
    return pc.if_else(runs, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if re.search(_NEEDS_QUOTES, text) else text
