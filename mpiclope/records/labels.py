"""The labels file: a row for every input transaction, as CSV or Parquet."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from xopen import xopen

from mpiclope.core.errors import InputError
from mpiclope.core.files import replacing
from mpiclope.core.paths import STANDARD_STREAM, Location, standard_output
from mpiclope.core.text import FORMULA, NUMBER, for_spreadsheet
from mpiclope.data.arrays import to_arrow
from mpiclope.data.columns import Column, column_names

_NEEDS_QUOTES = r'[",;\t\r\n]'  # many spreadsheets split at a semicolon, which could then start a formula
_OTHER_FORMATS = (".h5", ".hdf5", ".xlsx", ".xls", ".json", ".npy", ".arff", ".html")


def check_labels_name(destination: Location | None) -> None:
    if destination is not None and Path(destination).suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"cannot write {destination}: labels go to .csv, .tsv, .csv.gz or .parquet")


def write_labels(
    destination: Location,
    labels: np.ndarray,
    identifiers: Sequence[Column] = (),
    extras: Mapping[str, np.ndarray] | None = None,
) -> None:
    """The identifiers, or else row numbers from 1; then `cluster`; then `extras`, where NaN is empty."""
    keys = [column.cells() for column in identifiers] or [to_arrow(np.arange(1, len(labels) + 1))]
    results = {"cluster": labels, **(extras or {})}
    # The results keep their names, and an identifier that has one of them gives way.
    names = [*results, *([column.name for column in identifiers] or ["row"])]
    table = pa.Table.from_arrays(
        [*keys, *(to_arrow(values, values == values) for values in results.values())],
        [*column_names(names, len(names))[len(results) :], *results],
    )
    if str(destination) == STANDARD_STREAM:
        with standard_output() as stream:
            _write_csv(table, stream, ",")
        return
    name = Path(destination).name.lower()
    packing = "gz" if name.endswith(".gz") else None
    with replacing(Path(destination)) as temporary, xopen(temporary, "wb", threads=0, format=packing) as file:
        separator = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
        if name.endswith((".parquet", ".pq")):
            from pyarrow import parquet

            parquet.write_table(table, file)
        else:
            _write_csv(table, file, separator)


def _write_csv(table: pa.Table, file: BinaryIO, separator: str) -> None:
    from pyarrow import csv

    names = [for_spreadsheet(name) for name in table.column_names]
    header = separator.join(map(_quoted, names))
    file.write(f"{header}\n".encode())
    columns, quoting = table.columns, "none"  # Arrow quotes every text or none
    for at, column in enumerate(columns):
        if pa.types.is_large_string(column.type):
            import pyarrow.compute as pc

            if pc.any(pc.match_substring_regex(column, f"{FORMULA}|{_NEEDS_QUOTES}")).as_py():
                columns[at], quoting = _without_formulas(column), "needed"
    options = csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style=quoting, batch_size=1 << 14
    )
    csv.write_csv(pa.Table.from_arrays(columns, names), file, options)


def _without_formulas(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """`text.for_spreadsheet`, for a whole column."""
    import pyarrow.compute as pc

    runs = pc.and_not(pc.match_substring_regex(cells, FORMULA), pc.match_substring_regex(cells, NUMBER))
    return pc.if_else(runs, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if re.search(_NEEDS_QUOTES, text) else text
