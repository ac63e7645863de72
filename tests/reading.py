"""Small inputs for the readers' tests, and a data set as plain Python."""

import csv
import io
import random
from itertools import pairwise

import numpy as np

GOODS = [
    *("whole milk", "rye bread", "eggs", "green tea", "jam", "rice", "salt", "apples", "soap"),
    *("leeks", "oats", "honey", "crème fraîche", "beer", "nuts", "figs"),
]


def sets_of(dataset):
    """Each transaction's item names, once it is shown to be fit for the kernels."""
    rows = dataset.transactions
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
