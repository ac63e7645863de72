"""The labels file: a row for every input transaction, as CSV or Parquet."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple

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


class Part(NamedTuple):
    """Some rows of a table, ready for its file. Any rank can make one, and so spare the writer."""

    names: list[str]
    rows: pa.Table | pa.Buffer  # for Parquet, or the lines of a CSV file


def write_labels(destination: Location, blocks: Iterable[LabelledRows]) -> None:
    """There is at least one block. The text of a CSV file does not depend on where the blocks were cut."""

    def parts() -> Iterator[Part]:
        n_before = 0
        for block in blocks:
            yield labels_part(destination, block, n_before)
            n_before += len(block.labels)

    write_parts(destination, parts())


def labels_part(destination: Location, block: LabelledRows, n_before: int) -> Part:
    """The identifiers, or else row numbers from 1; then `cluster`; then the extras, where NaN is empty."""
    labels, identifiers, _, extras = block
    keys = [column.cells() for column in identifiers] or [to_arrow(np.arange(len(labels)) + (n_before + 1))]
    results = {"cluster": labels, **(extras or {})}
    # The results keep their names, and an identifier that has one of them gives way.
    names = [*results, *([column.name for column in identifiers] or ["row"])]
    names = [*column_names(names, len(names))[len(results) :], *results]
    return table_part(destination, pa.Table.from_arrays([*keys, *map(_cells, results.values())], names))


def table_part(destination: Location, table: pa.Table) -> Part:
    separator = _separator(destination)
    return Part(table.column_names, _lines(table, separator) if separator else table)


def write_parts(destination: Location, parts: Iterator[Part]) -> None:
    """Those of one table, in the format that the file's name asks for."""
    if str(destination) == STANDARD_STREAM:
        with standard_output() as stream:
            _write_csv(parts, stream, ",")
        return
    packing = "gz" if Path(destination).name.lower().endswith(".gz") else None
    with replacing(Path(destination)) as temporary, xopen(temporary, "wb", threads=0, format=packing) as file:
        if separator := _separator(destination):
            _write_csv(parts, file, separator)
        else:
            _write_parquet((part.rows for part in parts), file)


def _separator(destination: Location) -> str | None:
    """None for Parquet."""
    name = Path(destination).name.lower()
    if name.endswith((".parquet", ".pq")):
        return None
    return "\t" if name.removesuffix(".gz").endswith(".tsv") else ","


def _cells(values: np.ndarray | Column) -> pa.Array:
    return values.cells() if isinstance(values, Column) else to_arrow(values, values == values)


def _write_parquet(tables: Iterator[pa.Table], file: BinaryIO) -> None:
    from pyarrow import parquet

    first = next(tables)
    with parquet.ParquetWriter(file, first.schema) as writer:
        for table in filter(len, chain([first], tables)):
            writer.write_table(table)


def _write_csv(parts: Iterator[Part], file: BinaryIO, separator: str) -> None:
    first = next(parts)
    header = separator.join(_quoted(for_spreadsheet(name)) for name in first.names)
    file.write(f"{header}\n".encode())
    for part in chain([first], parts):
        file.write(part.rows)


def _lines(table: pa.Table, separator: str) -> pa.Buffer:
    from pyarrow import csv

    if any(need_care := list(map(_needs_care, table.columns))):
        return pa.py_buffer(_careful_lines(table, need_care, separator))
    unquoted = csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style="none", batch_size=1 << 14
    )
    csv.write_csv(table, lines := pa.BufferOutputStream(), unquoted)
    return lines.getvalue()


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
