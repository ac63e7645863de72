"""Reads files of any supported format."""

import csv
import gzip
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mpiclope.dataset import Dataset, Source
from mpiclope.errors import InputError
from mpiclope.readers.codebook import Codebook
from mpiclope.readers.columns import Baskets, Column, Table, column_names
from mpiclope.readers.items import to_dataset, with_stored
from mpiclope.readers.options import NO_OPTIONS, ReadOptions


def read_files(
    paths: Sequence[str | Path],
    options: ReadOptions = NO_OPTIONS,
    *,
    known: Codebook | None = None,
    grow: bool = False,
) -> Dataset:
    """The files' transactions, one file after the other. `-` is standard input.

    With `known`, its choices, bins and item numbers are reused. Items that it lacks are left out and
    counted or, with `grow`, numbered after the others.
    """
    if Path(paths[0]).suffix == ".h5":
        return Dataset.load(Path(paths[0]))
    options = with_stored(options, known)
    parsed = _parse(paths, options)
    options = replace(options, format=options.format or ("table" if isinstance(parsed, Table) else "baskets"))
    dataset = to_dataset(parsed, options, known, grow)
    return replace(dataset, sources=[Source(str(path), Path(path).stat().st_size) for path in paths])


def read_table(paths: Sequence[str | Path], options: ReadOptions = NO_OPTIONS) -> Table:
    """The files' columns, as they are."""
    table = _parse(paths, replace(options, format="table", basket=None, item=None))
    assert isinstance(table, Table)
    return table


def _parse(paths: Sequence[str | Path], options: ReadOptions) -> Table | Baskets:
    try:
        with (gzip.open if str(paths[0]).endswith(".gz") else open)(paths[0], "rt") as file:
            lines = [line for line in file if line.strip()]
    except OSError as error:
        raise InputError(f"cannot read {paths[0]}: {error.strerror}") from error
    if not lines:
        raise InputError(f"{paths[0]} is empty")
    commas = any("," in line for line in lines[:100])
    rows = list(csv.reader(lines)) if commas else [line.split() for line in lines]
    if options.format == "baskets" or (
        options.format is None and (not commas or len(set(map(len, rows))) > 1)
    ):
        return Baskets.of_rows(rows)
    columns = list(zip(*rows, strict=True))
    named = options.header
    if named is None:
        named = not any(
            column[0] in column[1:] or column[0][-1:].isdigit() > column[0][:1].isalpha()
            for column in columns
        )
    names = column_names(rows[0] if named else [], len(columns))
    return Table(
        [Column.of_texts(name, cells[named:]) for name, cells in zip(names, columns, strict=True)], named
    )
