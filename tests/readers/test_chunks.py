"""Text that is cut into chunks parses as the csv module parses it whole."""

import csv
import gzip
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import as_csv, cells_of, sets_of

from mpiclope.readers import streams
from mpiclope.readers.formats import delimited_body, delimited_chunks
from mpiclope.readers.parallel import byte_ranges, text_chunks

AWKWARD = st.text('ab,"\n ;é', max_size=4)


def in_tiny_blocks(read, text, size, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "CHUNK_SIZE", size)
        patch.setattr(delimited_body, "CHUNK_SIZE_PER_COLUMN", 1)
        patch.setattr(streams, "HEAD_SIZE", size)
        patch.setattr(streams, "HEAD_LINES", 4)
        patch.setattr(byte_ranges, "HEAD_SIZE", size)
        in_ranges, streamed = (
            sets_of(read(c, separator=",", **options)) for c in (text, gzip.compress(text.encode()))
        )
    assert in_ranges == streamed
    return streamed


@given(st.lists(st.lists(AWKWARD, min_size=3, max_size=3), max_size=30), st.integers(16, 64), st.booleans())
@settings(max_examples=60)
def test_blocks_of_a_table_parse_as_the_csv_module_wrote_them(read, rows, size, quote_all):
    rows = [list("123")] * 12 + rows + [list("123")]
    text = as_csv([list("xyz"), *rows], quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL)
    cells = [
        {f"{name}={cell.strip()}" for name, cell in zip("xyz", row, strict=True) if cell.strip()}
        for row in rows
    ]
    assert in_tiny_blocks(read, text, size, format="table", category="1-3") == cells


@given(st.lists(st.lists(AWKWARD, max_size=5), max_size=30), st.integers(16, 64))
@settings(max_examples=60)
def test_blocks_of_baskets_parse_as_the_csv_module_wrote_them(read, rows, size):
    rows = [["a"]] * 12 + [row for row in rows if row[1:] or "".join(row).strip()] + [["a"]]
    cells = [{cell.strip() for cell in row} - {""} for row in rows]
    assert in_tiny_blocks(read, as_csv(rows), size, format="baskets") == cells


@given(st.lists(st.sampled_from("01z ,"), min_size=1) | st.lists(st.text("01é", max_size=2), min_size=1))
def test_short_cells_are_coded_as_any_others(cells):
    block = as_csv([cell, "x"] for cell in cells).encode()
    column, _ = delimited_chunks.parse_columns(
        block, ",", [delimited_chunks.CellType.SHORT] * 2, 2, 2, frozenset()
    )
    assert (cells_of(column), len(column.values)) == (cells, len(set(cells)))


@given(st.text('a,"\n', max_size=30))
@settings(max_examples=300)
def test_stray_quotes_cut_and_parse_as_in_the_csv_module(text):
    expected = list(csv.reader(io.StringIO(text + "\nend\n")))
    is_open = text_chunks._open_quote(text.encode() + b"\n", len(text) + 1, ",") is not None
    assert is_open == (expected[-1] != ["end"])
    if not is_open:
        rows = delimited_chunks.parse_rows(text.encode() + b"\n", ",")
        cells = cells_of(rows.cells)
        parsed = [cells[start:end] for start, end in zip(rows.starts, rows.starts[1:], strict=False)]
        assert parsed == [row or [""] for row in expected[:-1]]
