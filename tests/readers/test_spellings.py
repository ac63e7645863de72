"""One value in several spellings, and new data that is not written as the fitted data was."""

import io
import random
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from reading import as_csv, baskets, cells_of, notes_of, sets_of, survey

from mpiclope import CLOPE
from mpiclope.core.errors import InputError
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.python import read_python

DRAW = random.Random(8)


def table(**columns):
    return as_csv([["k", *columns], *(["k1", *row] for row in zip(*columns.values(), strict=True))])


def values(dataset, name="x"):
    return [
        next((item.partition("=")[2] for item in row if item.startswith(f"{name}=")), None)
        for row in sets_of(dataset)
    ]


def test_na_is_missing_in_several_columns_or_among_numbers(read):
    lands, sizes = ["DE", "NA", "ZA"], ["S", "M", "NA"]
    assert values(read(table(x=lands))) == values(read(table(x=lands, y=sizes), missing_values="?")) == lands
    for other in sizes, [1, "NA", 2]:
        fitted = read(table(x=lands, y=other))
        assert values(fitted) == ["DE", None, "ZA"] and "NA means missing" in notes_of(fitted)
        assert read(table(x=["NA"], y=["NA"]), known=fitted.codebook).unseen.tolist() == [0]
    assert values(read(table(x=lands, y=sizes), missing="item")) == ["DE", "(missing)", "ZA"]


def test_na_is_no_key_among_numbers(read):
    assert (
        len(read(as_csv([["order", "item"], *([n, "a"] for n in range(20_000)), ["NA", "b"]]), format="long"))
        == 20_000
    )


def test_a_rare_spelling_of_a_word_is_merged(read):
    words = ["Female"] * 20 + ["female", "\uff26emale"] + ["Male"] * 10 + ["male"] * 8
    fitted = read(table(x=words, y=["Aa"] * 39 + ["aa"]))
    assert values(fitted) == ["Female"] * 22 + words[22:] and values(fitted, "y")[-1] == "aa"
    assert "merged with the usual one: x=female, x=\uff26emale" in notes_of(fitted)
    assert values(read(table(x=["FEMALE", "MALE"], y=["Aa"] * 2), known=fitted.codebook)) == ["Female", None]


MOMENTS = [datetime(2023, 1, 13) + timedelta(minutes=DRAW.randrange(500_000)) for _ in range(200)]


@pytest.mark.parametrize(
    "spell",
    [
        "{:%Y-%m-%dT%H:%M:%S.000Z}".format,
        "{:%d.%m.%Y %H:%M}".format,
        "{:%m/%d/%y %I:%M %p}".format,
        "{:%d %b %Y, %H:%M}".format,
        lambda moment: f"{moment + timedelta(hours=2):%Y/%m/%d %H:%M}+02:00",
        lambda moment: f"{moment + timedelta(hours=5.5):%Y/%m/%d %I:%M:%S %p} GMT+5:30",
    ],
)
def test_moments_get_the_same_bins_however_they_are_spelt(read, spell):
    fitted = read(table(x=MOMENTS))
    assert len(set(values(fitted))) == 5 and f"(-inf, {sorted(MOMENTS)[39]:%Y-%m-%d %H:%M}]" in values(fitted)
    text, frame = table(x=list(map(spell, MOMENTS))), pd.DataFrame({"k": "k1", "x": MOMENTS})
    for dataset in (
        read(text),
        read(text, known=fitted.codebook),
        read_python(frame, known=read(text).codebook),
    ):
        assert values(dataset) == values(fitted)


def test_a_few_dates_or_times_stay_categories(read):
    days = ["2024-03-01", "2024-03-01 00:00:00", "2024-03-01T00:00", "Mar 2, 2024"]
    assert values(read(table(x=days))) == ["2024-03-01"] * 3 + ["2024-03-02"]
    assert values(read(table(x=["9:00", "09:00:00", "9:00 pm"]))) == ["09:00", "09:00", "21:00"]
    assert values(read(table(x=["2018-11", "Nov 2018", "11/2018"]))) == ["2018-11-01"] * 3
    for day in "Sat, 23 Mar 2024", "Saturday, March 23, 2024", "23mar2024", "23.03.24":
        assert values(read(table(x=[day, "2024-03-23"]))) == ["2024-03-23"] * 2
    assert values(read(table(x=["2018-19", "2019-20"]))) == ["2018-19", "2019-20"]
    assert values(read(table(x=days), category="x")) == days
    assert values(read(table(x=["1.2.10", "1.3.10"]))) == ["1.2.10", "1.3.10"]


def test_a_frame_is_matched_to_the_spellings_of_the_fitted_file(read):
    columns = {
        "a": ["1.0", "2.0", ""],
        "b": ["007", "012", "007"],
        "c": ["TRUE", "FALSE", "TRUE"],
        "d": [0.1, 0.7, "1.50"],
    }
    fitted, frame = read(table(**columns)), pd.read_csv(io.StringIO(table(**columns)))
    for data in frame, frame.astype({"d": np.float32}), frame.astype({"d": np.float32}).astype({"d": float}):
        assert sets_of(read_python(data, known=fitted.codebook)) == sets_of(fitted)
    both = read(table(x=["7.0", "07"])).codebook
    assert read(table(x=["7"]), known=both).unseen.tolist() == [1]


def test_a_float32_at_the_edge_of_a_bin_stays_in_it(read):
    frame = pd.DataFrame({"k": "k1", "x": np.arange(300, dtype=np.float32) % 37 / np.float32(10)})
    from_frame, from_file = read_python(frame), read(frame.to_csv(index=False))
    assert sets_of(read(frame.to_csv(index=False), known=from_frame.codebook)) == sets_of(from_frame)
    assert sets_of(read_python(frame, known=from_file.codebook)) == sets_of(from_file)


def test_a_stored_run_labels_the_frame_of_its_file_as_the_file(data, mpiclope, tmp_path):
    mpiclope("fit", data / "bfi.csv.gz", "-r", 3, "-o", tmp_path / "run.h5")
    model = CLOPE.load(tmp_path / "run.h5")
    as_text = model.predict(pd.read_csv(data / "bfi.csv.gz", dtype=str))
    assert np.array_equal(model.predict(pd.read_csv(data / "bfi.csv.gz")), as_text) and np.bincount(
        as_text
    ).max() < 0.8 * len(as_text)


@pytest.mark.parametrize(
    ("name", "change", "fault"),
    [
        ("Colour", lambda cells: cells + "ish", "new to the run"),
        ("Spend", lambda cells: cells * 100, "far outside"),
    ],
)
def test_a_column_that_is_not_what_it_was_is_named(read, name, change, fault):
    known, frame = read(as_csv(survey())).codebook, pd.read_csv(io.StringIO(as_csv(survey())))
    frame[name] = change(frame[name])
    for attempt in (
        lambda: read_python(frame, known=known),
        lambda: read(frame.to_csv(index=False), known=known),
    ):
        with pytest.raises(InputError, match=rf"in column {name}, \d+ of 60 values are {fault}"):
            attempt()
    assert len(read_python(frame[:5], known=known)) == 5
    assert set(read(frame.to_csv(index=False), known=known, ignore=name).transactions.lengths) == {2}


def test_baskets_of_other_items_are_refused(read):
    with pytest.raises(InputError, match="items are new to the run"):
        read(
            as_csv([f"#{item}" for item in row] for row in baskets()), known=read(as_csv(baskets())).codebook
        )


def test_new_data_may_bring_an_identifier(read):
    known = read(as_csv(row[1:] for row in survey())).codebook
    assert cells_of(read(as_csv(survey()), known=known).identifiers[0])[:2] == ["P0", "P1"]
    keyed = read(
        as_csv([f"T{n}", *row] for n, row in enumerate(baskets())), known=read(as_csv(baskets())).codebook
    )
    assert (cells_of(keyed.identifiers[0])[0], keyed.unseen.sum()) == ("T0", 0)


@pytest.mark.parametrize("scale", [1, 0.25])
def test_weights_move_the_bins_as_repeated_rows_would(scale):
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=90), "n": np.arange(90) % 5})
    weighted = read_python(frame.assign(n=frame["n"] * scale), ReadOptions("table", row_weights="n"))
    repeated = read_python(frame.loc[frame.index.repeat(frame["n"]), ["x"]], ReadOptions("table"))
    assert weighted.codebook.fields[0] == repeated.codebook.fields[0]


def test_a_file_from_r_is_matched_to_the_fitted_frame(read):
    # With all its digits, pandas before 3.1 may read a number as its neighbour.
    rows = [
        [f"r{n % 3}", "NA" if n % 4 else round(DRAW.random(), 6), "NA" if n % 5 else "a"] for n in range(90)
    ]
    text = as_csv([["", "x", "y"], *rows])
    fitted = read_python(pd.read_csv(io.StringIO(text)))
    again = read(text, known=fitted.codebook)
    assert (sets_of(again), again.unseen.sum()) == (sets_of(fitted), 0)


def test_new_measures_may_have_row_names_or_no_header(read):
    rows = [[n, DRAW.random()] for n in range(1, 60)]
    fitted = read(text := as_csv([["", "x"], *rows]))
    for new in text, as_csv(rows):
        assert sets_of(read(new, known=fitted.codebook)) == sets_of(fitted)


def test_columns_whose_names_differ_only_in_case_are_matched_across_files(read):
    first, second = as_csv([["x", "X"], *["ab"] * 3]), as_csv([["X", "x"], *["ba"] * 3])
    assert sets_of(read(first, second, header=True, format="table")) == [{"x=a", "X=b"}] * 6
