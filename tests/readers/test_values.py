"""What counts as an item, and how stored choices carry over to new data."""

import pickle
import random
from collections import Counter
from itertools import pairwise

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import as_csv, baskets, cells_of, notes_of, sets_of, survey

from mpiclope.core.errors import InputError
from mpiclope.data.arrays import starts_of
from mpiclope.data.packed import PackedTable, Packing
from mpiclope.readers import packing
from mpiclope.records.inputs import load_codebook, save_codebook


def column(cells, name="x", separator=","):
    """Beside a constant one, so that the table has a column to keep."""
    return as_csv([["k", name], *(["k1", cell] for cell in cells)], separator)


def values_of(dataset):
    return [next((name[2:] for name in row if name.startswith("x=")), None) for row in sets_of(dataset)]


def test_values_are_text(read):
    cells = ["007", "7", "7.0", "NA", "None", "nan", "", "?"]
    assert values_of(read(column(cells))) == [*cells[:6], None, None]
    assert values_of(read(column(cells), missing_values="NA")) == [*cells[:3], None, "None", "nan", None, "?"]
    assert values_of(read(column(cells), missing="item")) == [*cells[:6], "(missing)", "(missing)"]


def test_spellings_stay_distinct_and_are_named(read):
    text = column(["Aa", "aa", "AA", "\uff21a", "yes", "yes."])
    assert len(set(values_of(read(text)))) == 6
    assert "x=AA/Aa/aa/\uff21a (--fold-case" in notes_of(read(text))
    assert "x=yes/yes." in notes_of(read(text))
    assert values_of(read(text, fold_case=True))[:4] == ["aa"] * 4


def test_a_row_of_markers_is_empty_and_an_unknown_class_is_null(read):
    dataset = read("class,a,b\nx,1,2\n?,?,\nx,1,3\n", truth="Class")
    assert sets_of(dataset) == [{"a=1", "b=2"}, set(), {"a=1", "b=3"}]
    assert cells_of(dataset.truth) == ["x", None, "x"]


DRAW = random.Random(6)
ROWS = range(300)


@pytest.mark.parametrize(
    ("name", "cells", "role"),
    [
        ("x", [f"n{n}" for n in ROWS], "id"),
        ("x", [f"n{n}" if n % 4 else "" for n in ROWS], "id"),
        ("x", [f"n{n % 290}" for n in ROWS], "id"),
        ("x", [f"n{n % 150}" for n in ROWS], "category"),
        ("x", [f"n{n}" for n in range(15)], "category"),
        ("x", [7 * n for n in ROWS], "id"),
        ("x", DRAW.sample(ROWS, 300), "id"),
        ("x", DRAW.sample(range(10**7, 10**8), 300), "id"),
        ("x", [f"{n:05}" for n in DRAW.sample(range(9999), 300)], "id"),
        ("x", DRAW.sample(range(5000, 200_000), 300), "numeric"),
        ("x", [n % 60 + 18 for n in ROWS], "numeric"),
        ("x", [n % 60 + 18 if n % 9 else "n/a" for n in ROWS], "numeric"),
        ("x", [DRAW.random() for _ in ROWS], "numeric"),
        ("x", [n % 31 for n in ROWS], "category"),
        ("x", [n % 10 / 2 for n in ROWS], "category"),
        ("x", [f"{n % 60:03}" for n in ROWS], "category"),
        ("StoreID", [n % 60 for n in ROWS], "category"),
        ("x", [f"{n % 60}{'AB'[n % 2] * (n % 3 == 0)}" for n in ROWS], "category"),
    ],
)
def test_a_column_gets_the_role_that_its_values_suggest(read, name, cells, role):
    dataset = read(column(cells, name), format="table")
    assert dataset.codebook.fields[1].role == role
    assert (f"identifier: {name}" in notes_of(dataset)) == (role == "id")
    assert (f"quantile bins: {name}" in notes_of(dataset)) == (role == "numeric")
    assert [cells_of(carried) for carried in dataset.identifiers] == [list(map(str, cells))] * (role == "id")
    assert values_of(read(column(cells), category="x")) == [str(cell) or None for cell in cells]


def test_bins_are_equally_full_and_can_be_set(read):
    text = column([n % 100 + 1 for n in range(200)])
    names = ["(-inf, 20]", "(20, 40]", "(40, 60]", "(60, 80]", "(80, inf)"]
    assert Counter(values_of(read(text))) == dict.fromkeys(names, 40)
    assert Counter(values_of(read(text, bins=2))) == {"(-inf, 50]": 100, "(50, inf)": 100}
    assert len(set(values_of(read(text, bins=0)))) == 100
    assert values_of(read(column([1, 2, 3, 4]), numeric="x", bins=2)) == ["(-inf, 2]"] * 2 + ["(2, inf)"] * 2


@pytest.mark.parametrize(
    ("numbers", "edges"), [([0] * 90 + [5, 9], (0,)), ([1, 2] + [9] * 90, (2,)), ([3, 3], ())]
)
def test_a_value_that_fills_most_rows_gets_its_own_bin(read, numbers, edges):
    assert read(column(numbers), numeric="x").codebook.fields[1].edges == edges


@pytest.mark.parametrize(
    "spell",
    [
        "{:,.2f}".format,
        "${:.2f}".format,
        "{:.7e}".format,
        lambda number: f"{number:,.2f} €".translate(str.maketrans(",.", ".,")),
        lambda number: f"{number:,.2f}".replace(",", "\u00a0").replace("-", "\u2212"),
    ],
)
def test_numbers_may_be_spelled_as_spreadsheets_do(read, spell):
    numbers = [round(DRAW.uniform(-999, 9000), 2) for _ in ROWS]
    assert values_of(read(column(map(spell, numbers)))) == values_of(read(column(numbers)))


def test_a_mark_that_could_be_either_needs_the_option(read):
    text = column([f"{n * 40:,}".replace(",", ".") for n in ROWS] * 2, separator=";")
    with pytest.raises(InputError, match="--decimal"):
        read(text)
    assert values_of(read(text, decimal=","))[-1] == "(9560, inf)"


def test_words_and_markers_among_measures_do_not_move_the_bins(read):
    numbers = [round(DRAW.uniform(1, 9), 4) for _ in range(1200)]
    extras = ["nan", "n/a", "?", *["-99"] * 500]
    dataset = read(column([*numbers, *extras]), missing_values=["?", "-99"])
    assert values_of(dataset) == values_of(read(column(numbers))) + ["nan", "n/a"] + [None] * 501
    assert "kept as values: x=nan, x=n/a" in notes_of(dataset)


def test_new_rows_get_the_stored_bins_and_numbers(read, tmp_path):
    header, *rows = survey()
    fitted = read(as_csv(survey()), truth="size")
    with h5py.File(tmp_path / "run.h5", "w") as file:
        save_codebook(file, fitted.codebook)
        known = pickle.loads(pickle.dumps(load_codebook(file)))
    for text in (
        as_csv([header, *rows[:2]]),
        as_csv(rows[:2]),
        as_csv(row[:2] + row[3:] for row in rows[:2]),
        as_csv(
            [["spend", "other", "COLOUR"], *([row[3].replace(".", ","), "x", row[1]] for row in rows[:2])],
            ";",
        ),
    ):
        again = read(text, known=known)
        assert again.transactions[:].items.tolist() == fitted.transactions[:].items[:4].tolist()
        assert (again.codebook.item_names, again.unseen.tolist()) == (fitted.codebook.item_names, [0, 0])


def test_unseen_items_are_counted_or_grow_the_vocabulary(read):
    known = read("a,b\nx,1\ny,1\nx,2\n").codebook
    text = "a,b\nz,1\nz,9\n"
    counted, grown = read(text, known=known), read(text, known=known, grow=True)
    assert (sets_of(counted), counted.unseen.tolist()) == ([{"b=1"}, set()], [1, 2])
    assert sets_of(grown) == [{"a=z", "b=1"}, {"a=z", "b=9"}]
    assert grown.codebook.item_names == [*known.item_names, "a=z", "b=9"]
    assert grown.transactions.item_columns.tolist() == [0, 0, 1, 1, 0, 1]
    assert len(known) == 4


def test_new_baskets_are_read_as_the_fitted_ones(read):
    known = read(as_csv([["ab"[n % 2], *row] for n, row in enumerate(baskets())]), truth=1).codebook
    assert sets_of(read("a,whole milk\n", known=known)) == [{"whole milk"}]
    assert sets_of(read("whole milk\n", suffix="", known=known)) == [{"whole milk"}]
    known = read("a,b\nc\na,c\n", header=True).codebook
    assert sets_of(read("a,b\nc\n", "a,b\na\n", known=known)) == [{"c"}, {"a"}]
    known = read("k,i\n1,a\n1,b\n", basket=1, item=2).codebook
    assert sets_of(read("i,k\nb,5\na,6\n", known=known)) == [{"b"}, {"a"}]
    assert sets_of(read("b,a\n", known=known, format="baskets")) == [{"a", "b"}]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("Person,Colour,Size\nP,red,S\n", {}, "lacks columns .*: Spend"),
        ("red,S\n", {}, "2 columns, and should have 4"),
        ("P,red,S,1\n", {"bins": 3}, "--bins cannot differ"),
        ("P,red,S,1\n", {"format": "baskets"}, "fitted on --format table"),
    ],
)
def test_new_rows_that_do_not_fit_are_refused(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, known=read(as_csv(survey())).codebook, **options)


CODES = st.integers(-1, 5)
ITEMS = st.lists(st.sampled_from([-1, 0, 1, 200, 2**30]), min_size=7, max_size=7).map(
    lambda v: np.array(v, np.int32)
)


def unpacked(starts, items):
    return [part.tolist() for part in np.split(items, starts[1:])[:-1]]


@given(st.lists(st.lists(CODES, max_size=6), max_size=20), ITEMS)
def test_packed_baskets_are_the_sorted_sets(rows, items):
    present = [[items[code] for code in row if items[code] >= 0] for row in rows]
    codes = np.array([code for row in rows for code in row], np.int8)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packing, "_BLOCK_CELLS", 256)
        *packed, repeats = packing.pack_baskets(starts_of(np.array(list(map(len, rows)), int)), codes, items)
    assert unpacked(*packed) == [sorted(set(row)) for row in present]
    assert repeats == sum(len(row) - len(set(row)) for row in present)


@given(st.lists(st.integers(1, 70_000), min_size=1, max_size=9), st.integers(0, 2**32))
@settings(max_examples=25)
def test_a_packed_table_is_its_present_cells(levels, seed):
    rng, firsts = np.random.default_rng(seed), starts_of(np.array(levels))
    codes = [rng.integers(-at % 2 - 1, count, 50) for at, count in enumerate(levels)]
    items = [np.append(np.arange(first, end), -1) for first, end in pairwise(firsts)]
    table = PackedTable.blank(Packing(np.repeat(np.arange(len(levels), dtype=np.int32), levels)), 50)
    table.put_columns(0, [cells[:20] for cells in codes], items)
    table.put_columns(20, [cells[20:] for cells in codes], items)
    expected = [row[row >= 0].tolist() for row in np.array(list(map(np.take, items, codes))).T]
    assert unpacked(table[:].starts, table[:].items) == expected
    assert np.array_equal(PackedTable.of(table.packing, table[:]).words, table.words)
