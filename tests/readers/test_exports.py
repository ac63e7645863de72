"""Files as pandas and R write them."""

import numpy as np
import pandas as pd
import pytest
from reading import as_csv, baskets, cells_of, notes_of, padded, sets_of, survey

from mpiclope.core.errors import InputError
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.python import read_python

BASKETS = baskets()
SETS = list(map(set, BASKETS))
KEYS = [f"order {number}" for number in range(len(BASKETS))]


def codes(values, columns):
    return pd.DataFrame(np.random.default_rng(0).integers(values, size=(100, columns)))


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("frame", [codes(4, 5), codes(1000, 3) / 7], ids=["codes", "measures"])
def test_numbered_columns_are_a_header(read, frame, index):
    assert sets_of(read(frame.to_csv(index=index))) == sets_of(read_python(frame))


def test_numbered_columns_that_could_be_codes_stop_the_reading(read):
    text = codes(9, 5).to_csv(index=False)
    with pytest.raises(InputError, match="--header or --no-header"):
        read(text)
    assert len(read(text, header=True)) == 100


def test_items_numbered_by_first_appearance_are_no_header(read):
    rows = [range(6), *(6 * codes(9, 6).to_numpy() + np.arange(6))]
    assert len(read(as_csv(rows))) == len(rows)


def test_a_frames_label_comes_before_a_position():
    frame = pd.DataFrame(survey()[1:])
    dataset = read_python(frame, ReadOptions(truth=2, id=0))
    assert cells_of(dataset.truth) == list(frame[2])
    assert "1=red" in dataset.codebook.item_names


def test_row_labels_are_no_items_though_they_look_like_them(read):
    rows = [[str(len(item)) for item in row] + [str(at)] for at, row in enumerate(BASKETS)]
    assert sets_of(read(pd.DataFrame(padded(rows)).to_csv())) == list(map(set, rows))


def test_baskets_of_numbers_that_gaps_made_floats_are_one_item(read):
    draw = np.random.default_rng(0)
    rows = [draw.permutation(40)[: draw.integers(1, 8)].tolist() for _ in range(200)]
    frame = pd.DataFrame(padded(rows, None))
    dataset = read(frame.to_csv(index=False))
    assert sets_of(dataset) == sets_of(read_python(frame)) == [set(map(str, row)) for row in rows]
    assert "7.0 are read as 7" in notes_of(dataset)


def test_baskets_padded_with_a_word_stop_the_reading_unless_it_is_na(read):
    text = as_csv([[f"V{at}" for at in range(1, 6)], *padded(BASKETS, "NA")])
    assert sets_of(read(text)) == SETS and "NA means missing" in notes_of(read(text))
    with pytest.raises(InputError, match="--missing-value None"):
        read(text.replace("NA", "None"))
    assert sets_of(read(text.replace("NA", "None"), missing_values="None")) == SETS
    assert len(read(as_csv([[*row, "NA"] for row in survey()]))) == 60


@pytest.mark.parametrize(
    ("join", "mark"),
    [
        *((", ".join, ","), (";".join, ";"), ("|".join, "|"), (str, ",")),
        (lambda row: str(tuple(row)), ","),
        (lambda row: f"frozenset({{{str(row)[1:-1]}}})", ","),
        (lambda row: f"c({str(row)[1:-1]})", ","),
    ],
)
def test_a_basket_in_a_cell(read, join, mark):
    frame = pd.DataFrame({"receipt": KEYS, "bought": list(map(join, BASKETS))})
    text = frame.to_csv(index=False)
    with pytest.raises(InputError, match=f"--split '[{mark}]'"):
        read(text)
    for dataset in (read(text, split=mark), read_python(frame, ReadOptions(split=mark))):
        assert sets_of(dataset) == SETS
        assert cells_of(dataset.identifiers[0]) == KEYS
        later = read(frame[:3].to_csv(index=False), known=dataset.codebook)
        assert (sets_of(later), later.unseen.sum()) == (SETS[:3], 0)
    assert len(read(text, category="bought").codebook.item_names) == frame["bought"].nunique()


def test_a_lone_column_of_lists_and_gaps_in_it(read):
    text = as_csv([["items"], *([",".join(row)] for row in BASKETS)])
    with pytest.raises(InputError, match="--split"):
        read(text)
    assert sets_of(read(text, split=",")) == SETS
    gappy = pd.DataFrame({"items": ["a, b", None, "[]", "b,,b"]})
    assert sets_of(read_python(gappy, ReadOptions(split=","))) == [{"a", "b"}, set(), set(), {"b"}]


def test_a_sparse_arff_row_may_not_repeat_an_index(read):
    with pytest.raises(InputError, match="line 6 gives b two values"):
        read("@relation x\n@attribute a real\n@attribute b real\n@data\n{1 1,0 1}\n{1 1,1 3}\n")


def test_one_hot_baskets_are_pointed_out(read):
    flags = pd.DataFrame([dict.fromkeys(row[:2], True) for row in BASKETS]).notna()
    assert "--format baskets" in notes_of(read(flags.to_csv(index=False)))
    assert "--format baskets" not in notes_of(read(codes(2, 12).to_csv(index=False)))


def test_new_rows_may_have_a_header_that_the_fitted_ones_lacked(read):
    rows = [row[1:] for row in survey()]
    fitted = read(as_csv(rows[1:]))
    assert sets_of(read(as_csv(rows), known=fitted.codebook)) == sets_of(fitted)
    assert len(read(as_csv([["pink", "XL", "5.5"], *rows[1:]]), known=fitted.codebook)) == len(rows)


def test_new_rows_that_lack_the_wrong_column_are_refused(read):
    rows = [[colour, size, "ab"[len(key) % 2]] for key, colour, size, _ in survey()[1:]]
    known = read(as_csv(rows), truth=3).codebook
    assert not read(as_csv([row[:2] for row in rows]), known=known).unseen.any()
    with pytest.raises(InputError, match="2 of the run's 3 columns"):
        read(as_csv([row[1:] for row in rows]), known=known)
