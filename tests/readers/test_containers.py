"""JSON Lines, libsvm, folders of parts, Parquet's corners, and small files that declare a great deal."""

import gzip
import json
import zipfile

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xlsxwriter
from pyarrow import parquet
from reading import GOODS, as_csv, baskets, cells_of, in_tiny_pieces, sets_of, survey

from mpiclope.cli.main import parse
from mpiclope.core.errors import InputError
from mpiclope.core.mpi import Ranks
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.files import read_files
from mpiclope.readers.points import read_points
from mpiclope.readers.python import read_python

BASKETS = baskets()
SETS = list(map(set, BASKETS))
NUMBERS = [sorted(GOODS.index(item) + 1 for item in row) for row in BASKETS]
FRAME = pd.DataFrame({"a": list("xyz") * 20, "b": list("uv") * 30})
CELLS = [{f"a={a}", f"b={b}"} for a, b in FRAME.to_numpy()]


def as_lines(values):
    return "".join(f"{json.dumps(value)}\n" for value in values)


def test_json_lines_hold_baskets_or_records(read):
    assert sets_of(read(as_lines(BASKETS))) == SETS
    orders = read(as_lines({"order": n, "goods": row} for n, row in enumerate(BASKETS)))
    assert (sets_of(orders), cells_of(orders.identifiers[0])[:2]) == (SETS, ["0", "1"])
    records = [{"size": 1, "home": {"town": "Bern"}}, {"size": "big"}, {"home": {"town": None}, "size": 1}]
    assert sets_of(read(as_lines(records))) == [{"size=1", "home.town=Bern"}, {"size=big"}, {"size=1"}]


def test_json_lines_may_lack_a_key_for_long_or_bring_one_late(read):
    records = [{"a": "x", "b": "y"}] * 60 + [{"a": "z"}] * 300
    with in_tiny_pieces(400):
        assert sets_of(read(as_lines(records)))[-1] == {"a=z"}
        text = as_lines([*records, {"c": 1}, *records])
        fitted = read(text)
        assert sets_of(fitted)[359:362] == [{"a=z"}, {"c=1"}, {"a=x", "b=y"}]
        assert sets_of(read(text, known=fitted.codebook)) == sets_of(fitted)
        with pytest.raises(InputError, match="lacks columns that the run was fitted on: c"):
            read(as_lines(records), known=fitted.codebook)
        orders = [{"goods": row} for row in BASKETS * 3]
        assert sets_of(read(as_lines([*orders, {"goods": ["jam"], "coupon": 1}]))) == [*SETS * 3, {"jam"}]
        with pytest.raises(InputError, match="line 361 is not JSON"):
            read(as_lines(records) + '{"a": \n')


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (json.dumps(BASKETS), "JSON"),
        (json.dumps(BASKETS, indent=1), "JSON"),
        (FRAME.to_json(), "JSON"),
        (FRAME.to_json(orient="records"), "JSON"),
        (FRAME.to_json(orient="records", indent=2), "JSON"),
        (json.dumps(FRAME.to_dict("list")), "JSON"),
        ("\n".join(map(str, BASKETS)), "Python's lists"),
        (FRAME.to_html(), "HTML"),
        (FRAME.to_xml(parser="etree"), "XML"),
        ("# Sales\n\n| a | b |\n|:--|---|\n| x | u |\n", "Markdown"),
        ("- a: x\n  b: u\n- a: y\n  b: v\n", "YAML"),
        ("items\n{jam,tea}\n{tea}\n", "lists in braces"),
        ("%%MatrixMarket matrix coordinate pattern general\n2 2 1\n1 2\n", "Matrix Market"),
        ("1::Film::jam|tea\n2::Other::tea\n", "fields between ::"),
        ("\n".join(str(tuple(row)) for row in BASKETS), "Python's lists"),
        ("[shop]\ntown = 1\n", "TOML"),
        ("\\begin{tabular}{ll}\nx & u\n", "LaTeX"),
        ("1 |f 3:1 4:1\n0 |f 2:1\n", "Vowpal"),
        ("version https://git-lfs.github.com/spec/v1\nsize 12\n", "a pointer of Git LFS"),
    ],
    ids=lambda text: text[:8].strip(),
)
def test_other_structured_text_is_refused_by_name(read, text, kind):
    with pytest.raises(InputError, match=f"it looks like {kind}"):
        read(text, suffix=".txt")


def test_brackets_in_cells_are_no_structure(read):
    assert (
        len(read("[id],[age]\n" + "<5,[1-2]\n>5,[3-4]\n" * 9))
        == len(read("[0-10),<b\n[10-20),<c\n" * 9))
        == 18
    )


def test_libsvm_and_utilities_give_their_items(read):
    expected = [set(map(str, row)) for row in NUMBERS]
    lines = [
        f"{n % 2 * 2 - 1:+} qid:3 {' '.join(f'{at}:0.5' for at in row)} 99:0 # note"
        for n, row in enumerate(NUMBERS)
    ]
    fitted = read("\n".join(lines), suffix="")
    assert (sets_of(fitted), cells_of(fitted.truth)[:2]) == (expected, ["-1", "+1"])
    assert sets_of(read("+1 3:1\n", suffix="", known=fitted.codebook)) == [{"3"}]
    lines = [f"{' '.join(map(str, row))}:{700 * len(row)}:{' '.join(['700'] * len(row))}" for row in NUMBERS]
    assert sets_of(read("\n".join(lines), suffix="")) == expected
    assert read(
        as_csv([["start", "end"], *[["10:30:00", "11:00:00"]] * 30], " "), suffix="", format="table"
    ).codebook.named


def test_a_folder_is_its_parts_in_order(tmp_path):
    for part in range(12):
        FRAME[5 * part : 5 * part + 5].to_csv(tmp_path / f"part-{part}.csv", index=False)
    FRAME[:0].to_csv(tmp_path / "part-12.csv", index=False)
    for name, content in ("_SUCCESS", "{}"), (".part-0.csv.crc", "crc\0"), ("part-13.csv", ""):
        (tmp_path / name).write_text(content)
    assert sets_of(read_files([tmp_path])) == CELLS
    assert len(read_files(sorted(tmp_path.glob("[_p]*")))) == 60
    args = parse(["encode", str(tmp_path), "-o", str(tmp_path / "all.h5")])
    with pytest.raises(InputError, match="among the files of an input folder"):
        args.run(Ranks(), args)


def test_hive_partitions_are_columns(tmp_path):
    frame = FRAME.assign(region=["far north", "south", None] * 20)
    parquet.write_to_dataset(pa.table(frame), tmp_path / "day=1", ["region"])
    expected = sorted(
        sorted(row | ({f"region={r}"} if pd.notna(r) else set()))
        for row, r in zip(CELLS, frame["region"], strict=True)
    )
    for paths in [tmp_path], list(tmp_path.glob("*/*/*")):
        assert sorted(map(sorted, sets_of(fitted := read_files(paths)))) == expected
    assert "region=south" in sets_of(read_files([tmp_path / "day=1/region=south"], known=fitted.codebook))[0]


def test_parquet_with_row_labels_equal_names_and_odd_types(tmp_path):
    pd.concat([FRAME, FRAME], keys=["p", "q"]).to_parquet(path := tmp_path / "t.parquet")
    assert sets_of(read_files([path])) == CELLS * 2
    parquet.write_table(pa.Table.from_arrays(pa.table(FRAME).columns, ["c", "c"]), path)
    assert sets_of(read_files([path]))[0] == {"c=x", "c.2=u"}
    times = pa.array(10**18 + 1 + np.arange(60) * 10**12, pa.timestamp("ns", "Asia/Tokyo"))
    parquet.write_table(pa.table(FRAME).append_column("t", times), path)
    assert len(read_files([path]).codebook) == 10


def test_text_may_be_arrows_string_view():
    assert (
        sets_of(
            read_python(pa.table({name: pa.array(list(FRAME[name]), pa.string_view()) for name in FRAME}))
        )
        == CELLS
    )


def test_points_behind_links_are_followed_or_refused(tmp_path):
    points, layout = np.arange(40.0).reshape(20, 2), h5py.VirtualLayout((20, 2), "f8")
    for part in 0, 1:
        with h5py.File(tmp_path / f"{part}.h5", "w") as file:
            file["x"] = points[10 * part : 10 * part + 10]
        layout[10 * part : 10 * part + 10] = h5py.VirtualSource(f"{part}.h5", "x", shape=(10, 2))
    with h5py.File(path := str(tmp_path / "all.h5"), "w") as file:
        file.create_virtual_dataset("virtual", layout)
        file["linked"], file["x"] = h5py.ExternalLink("0.h5", "x"), np.ones((7, 2))
        file.create_dataset("hollow", (10**9, 8), "f8", chunks=(1000, 8))
    assert np.array_equal(read_points(Ranks(), [path], dataset="virtual")[0], points)
    assert np.array_equal(read_points(Ranks(), [path], dataset="linked")[0], points[:10])
    with pytest.raises(InputError, match="8,000,000,000 numbers in 0 stored bytes"):
        read_points(Ranks(), [path], dataset="hollow")
    (tmp_path / "1.h5").unlink()
    with pytest.raises(InputError, match=r"1\.h5: No such file"):
        read_points(Ranks(), [path], dataset="virtual")


def test_small_files_that_expand_are_refused_before_they_do(read, tmp_path):
    long_row = b"a," * (5 << 20) + b"a\n"
    for content in gzip.compress(long_row), as_csv(survey(3000)).encode() + long_row:
        with pytest.raises(InputError, match="is over the limit of 8 MB"):
            read(content)
    header = "@relation r\n" + "".join(f"@attribute a{n} {{u,v}}\n" for n in range(4000)) + "@data\n"
    with pytest.raises(InputError, match="with those that sparse rows leave out"):
        read(header + "{1 v}\n" * 9000)
    with xlsxwriter.Workbook(path := tmp_path / "far.xlsx") as book:
        book.add_worksheet().write_row(0, 0, ["a", "b"])
        book.worksheets()[0].write(1_000_000, 9000, "c")
    with pytest.raises(InputError, match="cells in a sheet"):
        read_files([path])
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(20 << 20))
    with pytest.raises(InputError, match="20,971,520 bytes in"):
        read_files([path])


def test_an_option_that_takes_one_value_is_refused_twice():
    with pytest.raises(InputError, match="--truth takes one value, and was given twice"):
        parse(["fit", "x", "--truth", "a", "--ignore", "b", "--ignore", "c", "--truth", "d"])


@pytest.mark.parametrize(("options", "is_stored"), [([], False), (["--id", "person"], True)])
def test_only_an_identifier_that_was_named_is_stored(saved, tmp_path, options, is_stored):
    run, labels = tmp_path / "run.h5", tmp_path / "labels.csv"
    args = parse(
        list(map(str, ["fit", saved(as_csv(survey())), "-r", 2, "-o", run, "--labels", labels, *options]))
    )
    args.run(Ranks(), args)
    assert labels.read_text().startswith("Person,cluster\nP0,0\n")
    assert (
        (b"P59" in run.read_bytes()) == (b"stored with the result: Person" in run.read_bytes()) == is_stored
    )


def test_libsvm_may_have_a_line_of_counts_and_several_labels_or_none(read):
    labels = [["1,2", "", "3"][n % 3] for n in range(len(NUMBERS))]
    lines = [" ".join([own, *map("{}:1".format, row)]) for own, row in zip(labels, NUMBERS, strict=True)]
    dataset = read("\n".join(["60 16 3", *lines]), suffix=".txt")
    assert sets_of(dataset) == [set(map(str, row)) for row in NUMBERS]
    assert cells_of(dataset.truth) == [label or None for label in labels]


def test_the_times_in_a_sequence_are_no_items(read):
    lines = [" ".join(f"<{time}> {item} -1" for time, item in enumerate(row)) + " -2" for row in NUMBERS]
    assert sets_of(read("\n".join(lines), suffix="")) == [set(map(str, row)) for row in NUMBERS]


def test_an_option_may_name_a_key_that_comes_late(read):
    text = as_lines([*[{"a": "x", "b": "y"}] * 300, {"a": "z", "coupon": 1}])
    with in_tiny_pieces(400):
        assert sets_of(read(text, ignore="coupon"))[-1] == {"a=z"}
        assert cells_of(read(text, truth="coupon").truth)[-2:] == [None, "1"]
        with pytest.raises(InputError, match="no column 'cupon': did you mean 'coupon'"):
            read(text, ignore="cupon")


def test_a_column_of_lists_may_start_with_a_gap_or_be_one_of_a_table(read):
    frame = FRAME.assign(goods=[None, *BASKETS[1:]])
    assert sets_of(read_python(frame)) == [set(), *SETS[1:]]
    expected = [
        cells | set(map("goods={}".format, row)) for cells, row in zip(CELLS, [[], *SETS[1:]], strict=True)
    ]
    for dataset in (
        read(frame.to_json(orient="records", lines=True), multi="goods"),
        read(frame.to_parquet(), multi="goods"),
        read_python(frame, ReadOptions(multi="goods")),
    ):
        assert sets_of(dataset) == expected
