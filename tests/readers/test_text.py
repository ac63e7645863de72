"""Delimited files as people save them."""

import bz2
import csv
import gzip
import io
import lzma
import random
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import GOODS, as_csv, baskets, cells_of, digest_of, notes_of, padded, sets_of, survey

from mpiclope.core.errors import InputError
from mpiclope.core.mpi import Ranks
from mpiclope.options.reading import ReadOptions
from mpiclope.readers import streams
from mpiclope.readers.files import read_files
from mpiclope.readers.numbers import cell_numbers
from mpiclope.readers.opening import open_inputs
from mpiclope.readers.parallel.dealing import read_blocks
from mpiclope.readers.parallel.holding import stacked
from mpiclope.readers.paths import find_files

LONG = [["Invoice", "Product", "Count"]] + [
    [f"N{n}", item, "1"] for n, row in enumerate(baskets()) for item in row
]
SAMPLES = {
    "table": (survey(), {}),
    "headless": ([row[1:3] * 2 for row in survey()[1:]], {}),
    "ragged": (baskets(), {}),
    "padded": (padded(baskets()), {}),
    "long": (LONG, {"basket": "invoice", "item": "PRODUCT"}),
}
SAVINGS = {
    "crlf": lambda rows: as_csv(rows).replace("\n", "\r\n"),
    "cr": lambda rows: as_csv(rows).replace("\n", "\r"),
    "byte-order mark": lambda rows: "\ufeff" + as_csv(rows),
    "no last newline": lambda rows: as_csv(rows)[:-1],
    "semicolons": lambda rows: as_csv(rows, ";"),
    "decimal commas": lambda rows: as_csv(rows, ";").replace(".", ","),
    "tabs": lambda rows: as_csv(rows, "\t"),
    "pipes": lambda rows: as_csv(rows, "|"),
    "sep line": lambda rows: "sep=:\n" + as_csv(rows, ":"),
    "quotes": lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL),
    "spaces": lambda rows: as_csv(rows).replace(",", " ,  "),
    "spaces before quotes": lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "no-break spaces": lambda rows: as_csv(rows).replace(" ", "\u00a0", 3),
    "decomposed accents": lambda rows: as_csv(rows[:30]) + unicodedata.normalize("NFD", as_csv(rows[30:])),
    "separator at the end": lambda rows: as_csv(rows).replace("\n", ",\n"),
    "separator after the first line": lambda rows: as_csv(rows[:1]) + as_csv(rows[1:]).replace("\n", ",\n"),
    "blank lines": lambda rows: f"\n{as_csv(rows[:9])}\n  \n{as_csv(rows[9:])}\n\n",
    "empty rows at the end": lambda rows: as_csv([*rows, [""] * len(rows[0]), [], ["", ""]]),
    "title": lambda rows: "Sales of March\n\n" + as_csv(rows),
    "padded title": lambda rows: as_csv(padded([["Sales of March"], ["Exported", "today"], [], *rows])),
    "comments": lambda rows: f"# made by hand\n{as_csv(rows[:9])}# checked\n{as_csv(rows[9:])}",
    "gzip": lambda rows: gzip.compress(as_csv(rows).encode()),
    "bzip2": lambda rows: bz2.compress(as_csv(rows).encode()),
    "xz": lambda rows: lzma.compress(as_csv(rows).encode()),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("sample", SAMPLES)
def test_how_a_file_is_saved_changes_nothing(read, sample, saving):
    rows, options = SAMPLES[sample]
    assert sets_of(read(SAVINGS[saving](rows), **options)) == sets_of(read(as_csv(rows), **options))


@pytest.mark.parametrize("sample", ["ragged", "padded", "long"])
def test_every_layout_of_baskets_gives_the_baskets(read, sample):
    rows, options = SAMPLES[sample]
    assert sets_of(read(as_csv(rows), **options)) == list(map(set, baskets()))


def table(header, *rows):
    return [{f"{name}={cell}" for name, cell in zip(header, row, strict=True) if cell != "?"} for row in rows]


NUMBERED = ["col1", "col2", "col3"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("c,s\nr,1\nb,2\nr,2\n", table("cs", "r1", "b2", "r2")),
        ("r,x\nb,y\nr,y\n", table(NUMBERED[:2], "rx", "by", "ry")),
        ("y,n,y\nn,n,?\ny,y,n\n", table(NUMBERED, "yny", "nn?", "yyn")),
        ("a,b\n1,7\n2,8\n", table("ab", "17", "28")),
        ("1,2,3\n", table(NUMBERED, "123")),
        ("c\nr\nb\nr\nr\n" + "b\n" * 200, table("c", *"rbrr", *"b" * 200)),
        ("r\nb\nr\n", [{"r"}, {"b"}, {"r"}]),
        ("a,b\na,b,c\na,c,d\nd,e\nd,e,f\n", list(map(set, ["ab", "abc", "acd", "de", "def"]))),
        ("a,b,\na,b,c\na,c,d\nd,e,\nd,e,f\n", list(map(set, ["ab", "abc", "acd", "de", "def"]))),
        ("a b\na b c\na c d\nd e\nd e f\n", list(map(set, ["ab", "abc", "acd", "de", "def"]))),
        ("x\na b\na b\n", list(map(set, ["x", "ab", "ab"]))),
        ("x y z\n\na b\na c\n", list(map(set, ["xyz", "ab", "ac"]))),
        ("1 2 3\n4 5 6\n", list(map(set, ["123", "456"]))),
        ("1 2 2 3\n", [set("123")]),
        (" 1\t2  3 \n\n4\n", [set("123"), set("4")]),
        ("item1,item2,item3\na,b,c\nb,,\nc,a,\n", list(map(set, ["abc", "b", "ac"]))),
        ("items\na,b,c\nb\nc,a\n", list(map(set, ["abc", "b", "ac"]))),
        ("basket,item\n7,a\n3,b\n7,c\n", [set("ac"), set("b")]),
        ('"whole milk" jam\njam\n', [{"whole milk", "jam"}, {"jam"}]),
        ("% spmf\n1 2 3\n# more\n2 4\n@note\n5\n", [set("123"), set("24"), set("5")]),
        (
            "@CONVERTED_FROM_TEXT\n@ITEM=1=red wine\n@ITEM=2=jam\n1 2\n2 3\n",
            [{"red wine", "jam"}, {"jam", "3"}],
        ),
        ("1 2 -1 3 -1 -2\n2 -1 -2\n", [set("123"), set("2")]),
        ("#jam #tea\n#tea\n", [{"#jam", "#tea"}, {"#tea"}]),
    ],
)
def test_small_files_are_worked_out(read, text, expected):
    assert sets_of(read(text, suffix=".txt")) == expected


def drawn(rows, *choices):
    draw = random.Random(3)
    return [[str(draw.choice(values)) for values in choices] for _ in range(rows)]


def test_a_survey_with_dropouts_is_no_padded_baskets(read):
    rows = [row[: 4 - n % 3] for n, row in enumerate(drawn(80, *[range(1, 6)] * 4))]
    assert read(as_csv(padded(rows))).codebook.options.format == "table"


def test_full_rows_that_never_repeat_a_shared_value_are_baskets(read):
    draw = random.Random(4)
    rows = [draw.sample("abcdefghijklmnopqrstuvwxyz", 5) for _ in range(100)]
    assert sets_of(read(as_csv(rows))) == list(map(set, rows))
    assert (
        read(as_csv([["gold", "silver", "bronze", "fourth", "fifth"], *rows])).codebook.options.format
        == "table"
    )


def test_a_first_basket_of_rare_items_is_kept(read):
    rows = [["caviar tin", "truffle"], *baskets()]
    assert sets_of(read(as_csv(rows))) == sets_of(read(as_csv(padded(rows)))) == list(map(set, rows))


def test_numbered_slots_head_baskets_of_numbers(read):
    rows = [[str(GOODS.index(item)) for item in row] for row in baskets()]
    assert sets_of(read(as_csv([range(5), *padded(rows)]))) == list(map(set, rows))


def test_spaces_separate_a_table_too(read):
    rows = drawn(40, "01", "01", "01", "01")
    assert sets_of(read(as_csv([list("abcd"), *rows], " "), suffix=".txt")) == table("abcd", *rows)


def test_row_names_without_a_heading(read):
    dataset = read(as_csv([survey()[0][1:], *survey()[1:]]))
    assert sets_of(dataset) == sets_of(read(as_csv(survey())))
    assert cells_of(dataset.identifiers[0])[:2] == ["P0", "P1"]


def test_units_totals_and_repeated_headers_are_no_rows(read):
    header, *rows = survey()
    dataset = read(
        as_csv([header, ["", "", "(EU)", "$"], *rows[:30], header, *rows[30:], ["Total", "", "", "9.5"]])
    )
    assert sets_of(dataset) == sets_of(read(as_csv(survey())))
    assert all(
        what in notes_of(dataset) for what in ("1 more header row", "1 repeated header", "1 row of totals")
    )


@pytest.mark.parametrize("shape", [list, padded])
def test_baskets_may_start_with_a_key_and_a_class(read, shape):
    rows = [[f"T{n}", "ab"[n % 2], *row] for n, row in enumerate(baskets())]
    dataset = read(as_csv(shape(rows)), truth=2)
    assert sets_of(dataset) == list(map(set, baskets()))
    assert (cells_of(dataset.identifiers[0])[:2], cells_of(dataset.truth)[:2]) == (["T0", "T1"], ["a", "b"])
    assert "T0" in sets_of(read(as_csv(shape(rows)), truth=2, category=1))[0]


def test_yes_or_no_columns_can_be_baskets(read):
    fitted = read("jam,tea,rice\n1,0,1\n0,1,0\n0,0,0\n", format="baskets")
    assert sets_of(fitted) == [{"jam", "rice"}, {"tea"}, set()]
    assert sets_of(read("rice,tea,jam\n1,1,0\n", known=fitted.codebook)) == [{"rice", "tea"}]


def test_long_rows_come_in_any_order_and_the_odd_ones_are_counted(read):
    text = "key,what,shop\n9,a,x\n2,b,y\n,c,x\n9,b,x\n5,?,z\n\n 9 ,a,x\n"
    dataset = read(text, basket="KEY", item=2, truth="shop")
    assert sets_of(dataset) == [{"a", "b"}, {"b"}, set()]
    assert (cells_of(dataset.identifiers[0]), cells_of(dataset.truth)) == (["9", "2", "5"], ["x", "y", "z"])
    for note in ("1 row with no key", "1 repeated item", "1 blank line", "1 empty transaction"):
        assert note in notes_of(dataset)


def test_unused_columns_of_the_long_format_do_not_hide_stray_rows(read):
    dataset = read(as_csv([*LONG[:50], LONG[0], ["", "", ""], *LONG[50:]]), basket=1, item=2)
    assert sets_of(dataset) == list(map(set, baskets()))
    assert "1 repeated header skipped\n1 row with no Invoice" in notes_of(dataset)


def test_many_keys_are_trimmed_like_few(read):
    lines = [f"{' ' * (n % 2)}k{n // 2},{'ab'[n % 2]}\n" for n in range(42_000)]
    dataset = read("key,item\n?,a\n" + "".join(lines), basket=1, item=2)
    assert dataset.transactions.lengths.tolist() == [2] * 21_000
    assert cells_of(dataset.identifiers[0])[-1] == "k20999"


def test_several_files_are_one_input(read):
    header, *rows = survey()
    backwards = [[name.upper() for name in reversed(header)], *(row[::-1] for row in rows[20:40])]
    dataset = read(as_csv([header, *rows[:20]]), as_csv(backwards, ";"), as_csv(rows[40:]))
    assert digest_of(dataset) == digest_of(read(as_csv(survey())))
    assert len(dataset.sources) == 3
    assert sets_of(read("a,b\nb\nb,c,a\n", "whole milk\n", suffix="")) == [
        set("ab"),
        {"b"},
        set("abc"),
        {"whole milk"},
    ]
    with pytest.raises(InputError, match=r"lacks columns .* Spend"):
        read(as_csv(survey()), as_csv(row[:3] for row in survey()))


CLEAN = as_csv(survey(2000))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("\n ,\n", {}, "is empty"),
        ("a,b\n", {"header": True}, "header but no rows"),
        ("a,b\nc,d\n", {"header_rows": 3}, "header but no rows"),
        ("?,?\n?,?\n", {"header": False}, "no items"),
        ("a,b\nc,d\ne,f\n", {}, "--header or --no-header"),
        ("a,b\nb,c\nc,a\n", {}, "--format table or baskets"),
        (as_csv(LONG), {}, "--basket 'Invoice' --item 'Product'"),
        (as_csv(LONG), {"format": "long"}, "needs --basket COL and --item COL"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", {}, "line 3 has 2 fields, where the table has 3"),
        (CLEAN + "P,red\n", {}, "line 2,002 has 2 fields"),
        (CLEAN + "P,red,S,1,extra\n", {}, "line 2,002 has 5 fields"),
        (CLEAN + "#7,red\n", {}, "line 2,002 has 2 fields"),
        (as_csv([*drawn(50, *["yn"] * 9), "yn", *drawn(50, *["yn"] * 9)]), {}, "line 51 has 2 fields"),
        (CLEAN + 'P,"red,S,1\nQ,red,S,2\n', {}, "line 2,002 opens a quote"),
        (CLEAN.encode() + b"P,caf\xe9,S,1\n", {}, r"line 2,002 has a byte \(0xe9\)"),
        ("a,b\n1,2\n".encode("utf-16-le"), {}, "line 1 has a NUL.*--encoding"),
        (CLEAN + "P,r\0d,S,1\n", {}, "line 2,002 has a NUL"),
        (CLEAN + f"P,{'x' * (1 + 2**20)},S,1\n", {}, "line 2,002 has a field over the limit of 1 MB"),
        (gzip.compress(CLEAN.encode())[:-99], {}, "cannot read .*ended before"),
        ("x," * 100_001 + "x\n", {"format": "table"}, "100,002 columns"),
        (CLEAN, {"truth": "color"}, "no column 'color': did you mean 'Colour'"),
        (CLEAN, {"truth": 0}, "numbered from 1 to 4"),
        (CLEAN, {"truth": "size", "ignore": 3}, "both --truth and --ignore"),
        (CLEAN, {"ignore": "1-3,spend"}, "no column is left"),
        (CLEAN, {"numeric": "size"}, "holds no numbers"),
        (CLEAN, {"item": "size"}, "give both"),
        (CLEAN, {"bins": 1}, "--bins must be"),
        (CLEAN, {"separator": "::"}, "one ASCII character"),
        (CLEAN, {"encoding": "klingon"}, "not a known text encoding"),
        (CLEAN, {"format": "baskets", "missing": "item"}, "are for tables"),
    ],
    ids=lambda value: str(value)[-24:].encode("unicode_escape").decode(),
)
def test_bad_input_gets_one_line_that_names_the_cause(read, content, options, message):
    with pytest.raises(InputError, match=message) as raised:
        read(content, **options)
    assert "\n" not in str(raised.value)


def test_unreadable_paths_are_named(tmp_path):
    for path, message in (
        (tmp_path / "absent.csv", "cannot read {}: No such"),
        (tmp_path, "no file of data in {}"),
    ):
        with pytest.raises(InputError, match=message.format(path)):
            read_files([path])


def test_an_endless_row_is_refused_at_the_limit():
    class Endless(io.StringIO):
        def read(self, size):
            return "x " * (size // 2)

    with pytest.raises(InputError, match="line 1 is over the limit of 8 MB"):
        streams.TextReader(Endless()).head()


def test_a_very_long_basket(read):
    dataset = read(" ".join(map(str, range(100_000))) + "\n1 2\n", suffix=".dat")
    assert dataset.transactions.lengths.tolist() == [100_000, 2]


@pytest.mark.parametrize("text", ["x,y\n{}", "{}", "# x y\n{spaced}", "# x,y\n{}"])
def test_a_table_of_measures_keeps_every_digit(saved, text):
    draw = random.Random(5)
    points = [[draw.gauss(0, 1), draw.gauss(0, 1e9)] for _ in range(300)]
    columns = read_table([saved(text.format(as_csv(points), spaced=as_csv(points, " ")), ".txt")]).columns
    assert [list(point) for point in zip(*map(cell_numbers, columns), strict=True)] == points


def test_text_among_numbers_is_named_with_its_place(saved):
    columns = read_table([saved("x,y\n1.5,2\n?,n/a\n")]).columns
    assert str(cell_numbers(columns[0]).tolist()) == "[1.5, nan]"
    with pytest.raises(InputError, match="row 2, column y: 'n/a' is not a number"):
        cell_numbers(columns[1])


PIECES = st.sampled_from([*',,,;  \n\n\n\t"?#ab12', "1.5", "id", "\r", "é", "@data\n", "{", "}", "'", "%"])
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "format": st.sampled_from(["table", "baskets", "long"]),
        "header": st.booleans(),
        "truth": st.sampled_from([1, 2, "a"]),
        "numeric": st.just(2),
    },
)


@given(
    st.sampled_from(["", "", "@relation r\n@attribute a {a,b}\n@attribute b real\n@data\n"]),
    st.lists(PIECES, max_size=25).map("".join),
    st.sampled_from([1, 25]),
    OPTIONS,
)
@settings(max_examples=300)
def test_any_text_is_read_soundly_or_refused(read, start, text, repeats, options):
    try:
        dataset = read(start + text * repeats, suffix=".txt", **options)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert any(sets_of(dataset))


def read_table(paths):
    """The files' columns, with no roles chosen and no items numbered."""
    ranks = Ranks()
    _, chunked = open_inputs(ranks, find_files(ranks, paths), ReadOptions(format="table"), None)
    return stacked(read_blocks(ranks, chunked))
