"""Small inputs for the readers' tests, and a data set as plain Python."""

import csv
import io
import random
from contextlib import ExitStack
from itertools import pairwise
from unittest.mock import patch

import numpy as np

from mpiclope.core.mpi import Ranks
from mpiclope.data.rows import JobRows

GOODS = [
    *("whole milk", "rye bread", "eggs", "green tea", "jam", "rice", "salt", "apples", "soap"),
    *("leeks", "oats", "honey", "crème fraîche", "beer", "nuts", "figs"),
]


def sets_of(dataset):
    """Each transaction's item names, once it is shown to be fit for the kernels."""
    rows = dataset.transactions[:]
    assert (rows.starts.dtype, rows.items.dtype) == (np.int64, np.int32)
    assert all(array.flags.c_contiguous and array.flags.writeable for array in (rows.starts, rows.items))
    assert (rows.starts[0], rows.starts[-1], rows.n_items) == (
        0,
        len(rows.items),
        len(dataset.codebook.item_names),
    )
    assert rows.items.min(initial=0) >= 0
    sets = [
        {dataset.codebook.item_names[item] for item in rows.items[start:end]}
        for start, end in pairwise(rows.starts)
    ]
    assert list(map(len, sets)) == rows.lengths.tolist()
    return sets


def digest_of(dataset):
    return JobRows.of(Ranks(), dataset.transactions).digest


def cells_of(column):
    return column.cells().to_pylist()


def notes_of(dataset):
    return "\n".join(dataset.notes)


def as_csv(rows, separator=",", **dialect):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, lineterminator="\n", **dialect).writerows(rows)
    return file.getvalue()


def survey(rows=60):
    """A header, then an identifier, two categories and a measure for each person."""
    draw = random.Random(1)
    people = [
        [
            f"P{row}",
            draw.choice(["red", "light blue", "green"]),
            draw.choice("SML"),
            f"{draw.uniform(1, 3000):.2f}",
        ]
        for row in range(rows)
    ]
    return [["Person", "Colour", "Size", "Spend"], *people]


def baskets(rows=60):
    draw = random.Random(2)
    return [draw.sample(GOODS, draw.randint(1, 5)) for _ in range(rows)]


def padded(rows, blank=""):
    width = max(map(len, rows))
    return [row + [blank] * (width - len(row)) for row in rows]


def in_tiny_pieces(size):
    """Shrinks every size in reading, so that small inputs take the paths of large ones."""
    stack = ExitStack()
    for module, sizes in {
        "streams": {"CHUNK_SIZE": size, "HEAD_SIZE": size},
        "encoded": {"SLICE_CELLS": size // 4},
        "formats.delimited_body": {"CHUNK_SIZE_PER_COLUMN": 1},
        "formats.matrices": {"PIECE_CELLS": size // 16},
        "formats.parquet": {"CHUNK_CELLS": size // 2},
        "parallel.byte_ranges": {"HEAD_SIZE": size // 4},
        "parallel.dealing": {"_MOST_DEALT": 3},
        "parallel.grouping": {"BUCKET_CELLS": size // 8},
        "parallel.holding": {"BLOCK_BYTES": 4 * size, "_FEW_BYTES": 64},
        "parallel.job_table": {"SAMPLE_RUNS": 10, "RUN_ROWS": 20},
    }.items():
        stack.enter_context(patch.multiple(f"mpiclope.readers.{module}", **sizes))
    return stack
