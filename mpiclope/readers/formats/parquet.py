"""Parquet files, whose pieces are runs of row groups."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import pyarrow as pa

from mpiclope.core.errors import InputError
from mpiclope.data.codebook import Codebook
from mpiclope.data.columns import Parsed, column_names
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.formats.typed_columns import from_arrow_table
from mpiclope.readers.guessing.sample import SNIFFED_ROWS
from mpiclope.readers.limits import MAX_COLUMNS, MAX_ROW, MAX_ROWS, check_limit
from mpiclope.readers.opened import Opened, Piece
from mpiclope.readers.roles import unused_columns

CHUNK_CELLS = 1 << 22
_ROW_LABELS = re.compile(r"__index_level_\d+__")  # pandas writes a frame's unnamed row labels so


def open_parquet(source: str | bytes, options: ReadOptions, like: Codebook | None) -> Opened:
    """`source` is a path, or the content of a pipe or a compressed file."""
    with _file(source) as file:
        schema, about = file.schema_arrow, file.metadata
    check_limit(about.num_rows, MAX_ROWS, "rows")
    check_limit(len(schema), MAX_COLUMNS, "columns")
    groups = [about.row_group(at) for at in range(about.num_row_groups)]
    sizes = [
        max(sum(g.column(at).num_values for at in range(g.num_columns)), g.total_byte_size // 8)
        for g in groups
    ]
    row_size = max(
        (size // max(group.num_rows, 1) for size, group in zip(sizes, groups, strict=True)), default=1
    )
    check_limit(row_size, MAX_ROW, "values a row")
    batch_rows = max(CHUNK_CELLS // max(row_size, 1), 1)

    kept = [at for at, name in enumerate(schema.names) if not _ROW_LABELS.fullmatch(name)]
    unused = unused_columns(column_names([schema.names[at] for at in kept], len(kept)), options, like)
    wanted = [
        at for place, at in enumerate(kept) if place not in unused or hasattr(schema.types[at], "value_field")
    ]
    parse = partial(_parse, schema, kept, wanted, options.format)
    texts = [
        f.name
        for f in schema
        if f.type in (pa.string(), pa.large_string()) and schema.names.count(f.name) == 1
    ]
    heads = _batches(source, wanted, texts, min(SNIFFED_ROWS, batch_rows), list(range(len(groups))))
    head = next(heads, None) or pa.Table.from_batches([], schema).select(wanted)
    # Parquet keeps recurring text in dictionaries, so asking for those skips decoding and coding again.
    texts = [name for name in texts if name in head.column_names and 2 * len(head[name].unique()) < len(head)]
    pieces, first = [], 0
    for end in range(1, len(groups) + 1):
        if sum(sizes[first:end]) >= CHUNK_CELLS // 4 or end == len(groups):
            chunks = partial(_batches, source, wanted, texts, batch_rows, list(range(first, end)))
            pieces.append(Piece(sum(sizes[first:end]), chunks))
            first = end
    return Opened(options, parse(head), parse, pieces, ["Parquet"], isinstance(source, bytes))


@contextmanager
def _file(source: str | bytes, texts: list[str] | None = None) -> Iterator[Any]:
    from pyarrow.parquet import ParquetFile

    try:
        with io.BytesIO(source) if isinstance(source, bytes) else pa.OSFile(source) as stream:
            yield ParquetFile(stream, read_dictionary=texts, buffer_size=1 << 16, pre_buffer=False)
    except MemoryError:  # Arrow has one of its own, which says nothing of the file
        raise
    except pa.ArrowException as error:
        raise InputError(f"it is not a readable Parquet file: {str(error).splitlines()[0]}") from None


def _batches(
    source: str | bytes, wanted: list[int], texts: list[str], n_rows: int, groups: list[int]
) -> Iterator[Any]:
    with _file(source, texts) as file:
        names = file.schema_arrow.names
        is_by_name = len(set(names)) == len(names)
        columns = [names[at] for at in wanted] if is_by_name else None
        for batch in file.iter_batches(n_rows, groups, columns, use_threads=False) if groups else ():
            yield pa.Table.from_batches([batch if is_by_name else batch.select(wanted)])


def _parse(
    schema: pa.Schema, kept: list[int], wanted: list[int], row_format: str | None, table: pa.Table
) -> Parsed:
    """A column that was not read is all missing. It may be binary, which is no text."""
    read, fields = dict(zip(wanted, table.columns, strict=True)), [schema.field(at) for at in kept]
    whole = pa.Table.from_arrays(
        [read.get(at, pa.nulls(len(table))) for at in kept], [f.name for f in fields]
    )
    return from_arrow_table(whole, row_format, [pa.types.is_dictionary(field.type) for field in fields])
