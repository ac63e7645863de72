"""ARFF, Parquet, workbooks, encoded inputs and the public data sets."""

import argparse
import gzip
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xlsxwriter
from pyarrow import parquet
from reading import as_csv, baskets, cells_of, digest_of, notes_of, padded, sets_of, survey

from mpiclope.cli import reading
from mpiclope.core.errors import InputError
from mpiclope.core.files import edit_hdf5
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.files import read_files
from mpiclope.records.inputs import save_dataset

ARFF = """% a comment
@RELATION 'a test'
@attribute 'eye colour' { blue, 'dark, brown', "it's",
   'a\\'b' } % why not
@ATTRIBUTE legs INTEGER [0,9]
@attribute note string
@attribute bought {0,1}

@DATA
"""


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("blue,2,x,1", {"eye colour=blue", "legs=2", "note=x", "bought=1"}),
        (" 'blue' , 2.0 ,'x y', 1", {"eye colour=blue", "legs=2", "note=x y", "bought=1"}),
        ("blue 2 x 1", {"eye colour=blue", "legs=2", "note=x", "bought=1"}),
        ("blue,2 x,1", {"eye colour=blue", "legs=2", "note=x", "bought=1"}),
        ("'dark, brown',?,'5%',? % comment", {"eye colour=dark, brown", "note=5%"}),
        ('"it\'s",?,?,0,{2.5}', {"eye colour=it's", "bought=0"}),
        ("'a\\'b',?,'{x',?", {"eye colour=a'b", "note={x"}),
    ],
)
def test_dense_arff(read, line, expected):
    assert sets_of(read(f"{ARFF}%\n{line}\n\n?,?,?,?\n", suffix=".arff")) == [expected, set()]


@pytest.mark.parametrize("more", ["", "{0 'dark, brown'}, {3}\n"])
def test_sparse_arff_leaves_out_first_values(read, more):
    text = ARFF + '{1 4, 3 1}\n{}\n{ 0 "it\'s" ,1 0,2 x,3 ? }\nblue,2,?,0\n' + more
    blue = "eye colour=blue"
    assert sets_of(read(text))[:4] == [
        {blue, "legs", "bought"},
        {blue},
        {"eye colour=it's", "note=x"},
        {blue, "legs"},
    ]
    assert sets_of(read(text, format="table"))[:2] == [
        {blue, "legs=4", "bought=1"},
        {blue, "legs=0", "bought=0"},
    ]
    fitted = read(text, truth=4, ignore="1-2")
    assert cells_of(fitted.truth)[:4] == ["1", "0", None, "0"]
    again = read(text, known=fitted.codebook)
    assert (sets_of(again), again.unseen.sum()) == (sets_of(fitted), 0)


def test_declared_labels_are_never_cut_into_bins(read):
    labels = ",".join(map(str, range(50)))
    rows = "".join(f"{n % 50},{n % 50}\n" for n in range(200))
    dataset = read(f"@relation r\n@attribute a {{{labels}}}\n@attribute b real\n@data\n{rows}")
    assert [field.role for field in dataset.codebook.fields] == ["category", "numeric"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ARFF + "red,2,x,1\n", "eye colour has 'red', which is not among"),
        (ARFF + "blue,two,x,1\n", "legs has 'two', which is not a number"),
        (ARFF + "blue,2,x,1\nblue,2\n", "line 11 has 2 values for 4"),
        (ARFF + "{1 2}\n{4 1}\n", "line 11 does not fit"),
        (ARFF + "{1 2, 3}\n", "not pairs"),
        (ARFF + "{1 2}\n{1 2, 3 1\n", "line 11|not pairs"),
        (ARFF, "a header but no rows"),
        (ARFF.replace("@DATA", ""), "no @data line"),
        (ARFF.replace("string", "relational"), "type relational"),
    ],
    ids=lambda text: text[-12:].strip(),
)
def test_bad_arff(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def as_parquet(table, **options):
    file = io.BytesIO()
    parquet.write_table(table, file, **options)
    return file.getvalue()


def test_parquet_reads_as_csv_does(read):
    frame = pd.read_csv(io.StringIO(as_csv(survey()))).set_axis(np.arange(60) ** 2)
    content = as_parquet(pa.Table.from_pandas(frame), row_group_size=25)
    expected = read(as_csv(survey()))
    for dataset in (read(content), read(gzip.compress(content))):
        assert (digest_of(dataset), dataset.codebook.item_names) == (
            digest_of(expected),
            expected.codebook.item_names,
        )
        assert [column.name for column in dataset.identifiers] == ["Person"]
    with pytest.raises(InputError, match="not a readable Parquet"):
        read(content[:-20])


def test_parquet_baskets_in_every_layout(read):
    rows = baskets()
    lists = pa.table({"key": range(61), "goods": [*rows, None]})
    assert sets_of(read(as_parquet(lists, row_group_size=25))) == [*map(set, rows), set()]
    assert cells_of(read(as_parquet(lists)).identifiers[0])[:2] == ["0", "1"]
    wide = pa.table(list(zip(*padded(rows, None), strict=True)), list("abcde"))
    long = pa.table(
        {"order": [n for n, row in enumerate(rows) for _ in row], "item": [i for row in rows for i in row]}
    )
    assert sets_of(read(as_parquet(wide))) == sets_of(read(as_parquet(long))) == list(map(set, rows))


def as_workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"strings_to_numbers": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at + 1, 1, row)
    return file.getvalue()


def test_workbooks_read_as_csv_does(read):
    content = as_workbook(Cover=[["Confidential"]], Data=[["A title"], [], *survey()])
    assert sets_of(read(content, truth=3)) == sets_of(read(as_csv(survey()), truth=3))
    assert sets_of(read(as_workbook(One=[["a", "b"], [1, 2.5], [1, True]]))) == [
        {"a=1", "b=2.5"},
        {"a=1", "b=True"},
    ]
    both = as_workbook(People=survey(), Sales=baskets())
    assert sets_of(read(both, sheet="sales")) == sets_of(read(both, sheet=2)) == list(map(set, baskets()))
    for options, message in (({}, "several sheets .*--sheet"), ({"sheet": "x"}, "no sheet 'x'")):
        with pytest.raises(InputError, match=message):
            read(both, **options)
    with pytest.raises(InputError, match="not a readable workbook"):
        read(both[:500])


def test_an_encoded_input_is_the_same_input(read, saved, tmp_path, mpiclope):
    source, encoded = saved(as_csv(survey())), tmp_path / "data.h5"
    done = mpiclope("encode", source, "--truth", "size", "-o", encoded)
    assert "60 transactions" in done.stdout
    original, loaded = (
        read_files([source], ReadOptions(truth="size")),
        read_files([encoded], ReadOptions(truth=3)),
    )
    assert (digest_of(loaded), loaded.codebook.item_names, loaded.notes) == (
        digest_of(original),
        original.codebook.item_names,
        original.notes,
    )
    assert cells_of(loaded.truth) == cells_of(original.truth)
    assert original.identifiers and not loaded.identifiers  # nobody named it, so it was not stored
    assert digest_of(read_files([encoded], known=original.codebook)) == digest_of(original)
    for options in (ReadOptions(ignore="colour"), ReadOptions(bins=3)):
        with pytest.raises(InputError, match="already encoded"):
            read_files([encoded], options)
    with pytest.raises(InputError, match="Spend was not encoded as the run has it"):
        read_files([encoded], known=read(as_csv(survey(40)), truth=3).codebook)
    with edit_hdf5(encoded) as file:
        file["items"][3] = 200
    with pytest.raises(InputError, match="damaged"):
        read_files([encoded])
    with edit_hdf5(encoded) as file:
        file["items"][3] = file["items"][2]
    with pytest.raises(InputError, match="two values in one column"):
        read_files([encoded])
    assert "it is an input" in mpiclope("encode", source, "-o", source, check=False).stderr


def test_encoded_baskets_are_renumbered_for_a_stored_run(read, tmp_path):
    save_dataset(tmp_path / "new.h5", read("c d\nb\n", suffix=""))
    dataset = read_files([tmp_path / "new.h5"], known=read("a b\nc\n", suffix="").codebook)
    assert (sets_of(dataset), dataset.unseen.tolist()) == ([{"c"}, {"b"}], [1, 0])


def test_reading_files_does_not_import_pandas(saved, python):
    table = pa.table(
        {"n": [1, None, 3], "f": [0.5, None, 1], "s": ["a", None, "a"], "b": [True, False, None]}
    )
    contents = [
        as_csv(survey(30_000)),
        as_csv(baskets()),
        ARFF + "{1 4}\n",
        as_parquet(table),
        as_workbook(A=survey()),
    ]
    program = """import sys
from mpiclope.readers.files import read_files
for path in sys.argv[1:]:
    [column.cells() for column in read_files([path]).identifiers]
print(sorted({"pandas", "numba", "scipy"} & set(sys.modules)))"""
    assert python("-c", program, *map(saved, contents)).stdout == "[]\n"


def test_options_survive_a_trip_through_words():
    parser = argparse.ArgumentParser()
    reading.add_arguments(parser)
    typed = "x --no-header --separator tab --ignore a --ignore=-b --bins 0 --missing-value=-9 --fold-case"
    args = parser.parse_args(typed.split())
    expected = ReadOptions(
        header=False, separator="\t", ignore=["a", "-b"], bins=0, missing_values="-9", fold_case=True
    )
    assert (
        reading.options(args) == reading.options(parser.parse_args(["x", *reading.words(args)])) == expected
    )


@pytest.mark.parametrize(
    ("name", "truth", "layout", "rows", "items", "carried", "cut"),
    [
        ("agaricus-lepiota.data", 1, "table", 8124, 116, 0, 0),
        ("soybean-large.data", 1, "table", 307, 98, 0, 0),
        ("house-votes-84.data", 1, "table", 435, 32, 0, 0),
        ("vote.arff", "class", "table", 435, 32, 0, 0),
        ("zoo.data", 18, "table", 101, 36, 1, 0),
        ("zoo.arff", "type", "table", 101, 36, 1, 0),
        ("splice.arff", "class", "table", 3190, 287, 1, 0),
        ("adult.data.gz", 15, "table", 32561, 133, 0, 5),
        ("USCensus1990.head.txt", None, "table", 54, 266, 1, 0),
        ("supermarket.arff", "total", "table", 4627, 122, 0, 0),
        ("medical.arff", None, "baskets", 978, 1494, 0, 0),
        ("retail.dat.gz", None, "baskets", 88162, 16470, 0, 0),
        ("connect.dat.gz", None, "baskets", 67557, 129, 0, 0),
        ("groceries.csv", None, "baskets", 9835, 169, 0, 0),
    ],
)
def test_public_data_needs_no_options(data, name, truth, layout, rows, items, carried, cut):
    dataset = read_files([data / name], ReadOptions(truth=truth))
    assert (dataset.codebook.options.format, len(dataset), len(dataset.codebook)) == (layout, rows, items)
    assert len(dataset.identifiers) == carried
    assert sum(field.role == "numeric" for field in dataset.codebook.fields) == cut


def test_online_retail_is_grouped_as_pandas_groups_it(data):
    paths = sorted((data / "online-retail").glob("*.csv"))
    frame = pd.concat(pd.read_csv(path, dtype=str) for path in paths)
    expected = frame.groupby("CustomerID", sort=False)["StockCode"].agg(set)
    dataset = read_files(paths, ReadOptions(basket="customer id", item="stockcode"))
    assert (sets_of(dataset), cells_of(dataset.identifiers[0])) == (list(expected), list(expected.index))
    assert f"{frame['CustomerID'].isna().sum():,} rows with no CustomerID" in notes_of(dataset)
