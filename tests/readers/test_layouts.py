"""Headers, the fields beside baskets, and lists in cells. A frame must read as its file does."""

import io
import random

import pandas as pd
import pytest
from reading import GOODS, as_csv, baskets, cells_of, notes_of, padded, sets_of, survey

from mpiclope.core.errors import InputError
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.python import read_python

DRAW, BASKETS = random.Random(7), baskets()
SETS = list(map(set, BASKETS))
SLOTS = [f"Item {n}" for n in range(1, 6)]
ANSWERS = [
    [DRAW.choice(["bus", "car"]), DRAW.choice(["flat", "house", "boat"]), DRAW.choice("cd")]
    for _ in range(40)
]


@pytest.fixture
def both(read):
    """Reads a text as a file and as the frame that pandas makes of it, which must agree."""

    def both(text, header="infer", **options):
        frame = pd.read_csv(io.StringIO(text), header=header, keep_default_na=False, na_values=[""])
        try:
            dataset = read(text, **options)
        except InputError as error:
            with pytest.raises(InputError) as raised:
                read_python(frame, ReadOptions(**options))
            assert str(raised.value) in str(error)
            raise
        assert sets_of(read_python(frame, ReadOptions(**options))) == sets_of(dataset)
        assert sets_of(read_python(frame[:3], known=dataset.codebook)) == sets_of(dataset)[:3]
        return dataset

    return both


def answers(names):
    return [{f"{name}={cell}" for name, cell in zip(names, row, strict=True)} for row in ANSWERS]


@pytest.mark.parametrize(
    "more",
    [
        [["How do you travel?", "Where do you live?", "Which pet?"]],
        [["How do you travel?", "home", "Which pet?"], [f'{{"ImportId":"QID{n}"}}' for n in range(3)]],
        [["discrete", "flat house boat", "d"], ["", "", ""]],
    ],
    ids=["questions", "Qualtrics", "Orange"],
)
def test_further_header_rows_are_no_data(read, more):
    text = as_csv([["way", "home", "pet"], *more, *ANSWERS])
    fitted = read(text)
    assert (
        sets_of(fitted) == sets_of(read(text, header_rows=1 + len(more))) == answers(["way", "home", "pet"])
    )
    assert len(read(text, header_rows=1)) == len(ANSWERS) + len(more)
    for few in (
        as_csv([["way", "home", "pet"], *more, *ANSWERS[:2]]),
        as_csv([["way", "home", "pet"], *ANSWERS[:2]]),
    ):
        assert sets_of(read(few, known=fitted.codebook)) == sets_of(fitted)[:2]


def test_oranges_third_row_gives_the_class_and_what_to_ignore(read):
    dataset = read(as_csv([["way", "home", "pet"], ["d", "d", "d"], ["meta", "", "class"], *ANSWERS], "\t"))
    assert (sets_of(dataset), dataset.truth.name) == ([{f"home={row[1]}"} for row in ANSWERS], "pet")


def test_a_heading_over_several_columns_is_joined_to_those_below_it(read):
    rows = [[n, row[0], "cat" * (n % 2), "dog" * (n % 3 == 0)] for n, row in enumerate(ANSWERS)]
    dataset = read(as_csv([["Person", "Way", "Pets", ""], ["", "Response", "cat", "dog"], *rows]))
    assert (dataset.codebook.column_names, len(dataset)) == (["Person", "Way", "Pets cat", "Pets dog"], 40)


def test_lines_can_be_skipped_and_are_again_in_new_data_that_has_them(read):
    top, table = "made,by,hand\non,a,Monday\n", as_csv([["way", "home", "pet"], *ANSWERS])
    fitted = read(top + table, skip_rows=2)
    for dataset in fitted, read(top + table, known=fitted.codebook), read(table, known=fitted.codebook):
        assert sets_of(dataset) == answers(["way", "home", "pet"])


@pytest.mark.parametrize("rows", [5, 40])
@pytest.mark.parametrize(("corner", "separator"), [('"",', ","), ("", " ")], ids=["write.csv", "write.table"])
def test_rs_row_names_are_no_column(read, corner, separator, rows):
    lines = [corner + separator.join(['"way"', '"home"', '"pet"'])]
    lines += [separator.join(f'"{cell}"' for cell in (n + 1, *row)) for n, row in enumerate(ANSWERS[:rows])]
    assert sets_of(read("\n".join(lines), suffix=".txt")) == answers(["way", "home", "pet"])[:rows]


def test_a_first_row_that_only_repeats_is_data(read):
    rows = [[f"{letter}{n // 2}" for letter in "abc"] for n in range(60)]
    assert len(read(as_csv(rows, " "), suffix=".txt")) == len(read(as_csv(rows[1:] + rows[:1]))) == 60


def test_two_columns_that_share_their_values_keep_their_header(both):
    dataset = both(as_csv([["from", "to"], *(DRAW.sample(["Oslo", "Rome", "Bern"], 2) for _ in range(40))]))
    assert (dataset.codebook.column_names, len(dataset)) == (["from", "to"], 40)


def test_padded_baskets_are_baskets_in_a_frame_too(both):
    assert (
        sets_of(both(as_csv(padded(BASKETS)), header=None))
        == sets_of(both(as_csv([SLOTS, *padded(BASKETS)])))
        == SETS
    )


LEADING = {
    "Count": lambda n, row: len(row),
    "Date": lambda n, row: f"2024-03-{n // 9 + 1:02}",
    "Ticket": lambda n, row: f"T{n}",
    "Shop": lambda n, row: "NS"[n % 2],
}


@pytest.mark.parametrize("name", LEADING)
def test_a_leading_field_is_no_item(read, both, name):
    rows = [[LEADING[name](n, row), *row] for n, row in enumerate(BASKETS)]
    for dataset in read(as_csv(rows)), both(as_csv([[name, *SLOTS], *padded(rows)])):
        assert sets_of(dataset) == SETS and "left out as" in notes_of(dataset)
    assert str(rows[0][0]) in sets_of(read(as_csv(rows), category=1))[0]


def test_a_category_before_padded_cells_could_be_either(both):
    text = as_csv([["sex", *"vwxyz"], *padded([["fm"[n % 2], *row] for n, row in enumerate(BASKETS)])])
    with pytest.raises(InputError, match=r"baskets after sex: give --format baskets .* or --format table"):
        both(text)
    assert sets_of(both(text, format="baskets")) == SETS


def test_numbered_items_lose_their_keys_and_count_but_not_their_smallest(read):
    rows = [sorted(GOODS.index(item) + 3 for item in row) for row in BASKETS]
    counted = [[n, n, len(row), *row] for n, row in enumerate(rows, 1)]
    assert sets_of(read(as_csv(counted, " "), suffix=".dat")) == [set(map(str, row)) for row in rows]
    rows = [[n % 2, *row] for n, row in enumerate(rows)]
    assert sets_of(read(as_csv(rows, " "), suffix=".dat")) == [set(map(str, row)) for row in rows]


@pytest.mark.parametrize(
    ("some", "none"), [([1], 0), ([True], False), ([1, 2, 7], 0), ([0.5, 3], ""), ("t", "?")]
)
@pytest.mark.parametrize("key", [int, "u{}".format])
def test_a_matrix_of_amounts_has_an_item_where_it_is_not_zero(both, some, none, key):
    rows = [
        [key(n), *(DRAW.choice(some) if item in row else none for item in GOODS)]
        for n, row in enumerate(SETS)
    ]
    dataset = both(as_csv([["user", *GOODS], *rows]), format="baskets")
    assert (sets_of(dataset), cells_of(dataset.identifiers[0])[0]) == (SETS, str(key(0)))


def test_long_runs_are_still_the_long_format(both):
    rows = [[user, film, DRAW.randint(1, 5)] for user in range(8) for film in DRAW.sample(range(400), 160)]
    text = as_csv([["customer", "title", "stars"], *rows])
    with pytest.raises(InputError, match="--basket 'customer' --item 'title'"):
        both(text)
    assert (
        read_python(
            pd.read_csv(io.StringIO(text)), ReadOptions(basket=1, item=2)
        ).transactions.lengths.tolist()
        == [160] * 8
    )


def test_a_key_may_have_several_columns(read):
    lines = [[n % 7, f"2024-01-{n // 7 + 1:02}", item] for n, row in enumerate(BASKETS) for item in row]
    text = as_csv([["member", "date", "item"], *lines, [3, "", "jam"]])
    frame = pd.read_csv(io.StringIO(text), parse_dates=["date"])
    options = {"basket": ["member", "date"], "item": "item"}
    for dataset in read(text, **options), read_python(frame, ReadOptions(**options)):
        assert (sets_of(dataset), [cells_of(key)[8] for key in dataset.identifiers]) == (
            SETS,
            ["1", "2024-01-02"],
        )


def test_ragged_rows_may_repeat_their_items(read):
    rows = [DRAW.choices(GOODS[:6], k=DRAW.randint(1, 9)) for _ in range(80)]
    assert sets_of(read(as_csv(rows))) == list(map(set, rows))


def test_split_cuts_only_the_column_of_lists(both):
    rows = [[n, f"Title, part {n}", "ab"[n % 2], ",".join(row)] for n, row in enumerate(BASKETS)]
    dataset = both(as_csv([["film", "title", "studio", "genres"], *rows]), split=",")
    assert (sets_of(dataset), [column.name for column in dataset.identifiers]) == (SETS, ["film", "title"])


def test_lists_in_quotes_need_no_header(read):
    texts = [",".join(row) for row in BASKETS[3:]]
    assert sets_of(read(as_csv([text] for text in texts), split=",")) == SETS[3:]
    assert len(read(as_csv([["caviar,truffle"], *([text] for text in texts)]), split=",")) == len(texts) + 1
    assert (
        sets_of(read(as_csv([["Order", "Items"], *zip("abc", texts, strict=False)]), split=",")) == SETS[3:6]
    )
    for data in pd.Series(texts), texts:
        assert sets_of(read_python(data, ReadOptions(split=","))) == SETS[3:]


def test_cells_with_several_answers_are_cut_where_that_is_plain(both):
    hobbies = [sorted(DRAW.sample(["golf", "yoga", "chess", "choir"], DRAW.randint(0, 3))) for _ in ANSWERS]
    rows = [[*row, ";".join(own), f"{row[1]}, {row[0]}"] for row, own in zip(ANSWERS, hobbies, strict=True)]
    text = as_csv([["way", "home", "pet", "hobby", "pair"], *rows])
    for row, own, found in zip(rows, hobbies, sets_of(both(text)), strict=True):
        assert {item for item in found if item[:5] in ("hobby", "pair=")} == {
            f"pair={row[4]}",
            *map("hobby={}".format, own),
        }
    assert {"pair=bus", "pair=flat"} < set(both(text, multi="pair").codebook.item_names)
    assert any(";" in name for name in both(text, category="hobby").codebook.item_names)


def test_a_row_of_empty_cells_keeps_its_place(both):
    header, *rows = survey()
    rows[0] = rows[17] = [""] * 4
    dataset = both(as_csv([header, *rows]))
    assert [at for at, row in enumerate(sets_of(dataset)) if not row] == [0, 17]
    assert (len(dataset), dataset.identifiers[0].name) == (60, "Person")
    assert sets_of(both(as_csv(padded([*BASKETS[:9], [], *BASKETS[9:]])), header=None)) == [
        *SETS[:9],
        set(),
        *SETS[9:],
    ]


def test_a_stray_quote_stops_at_its_line_and_prose_does_not(read):
    lines = as_csv(survey()).splitlines()
    lines[10], lines[30] = 'P9,"red,S,1', 'P29,red 12",S,1'
    with pytest.raises(InputError, match="line 11 has a stray quote, which makes one field of 21 lines"):
        read("\n".join(lines))
    letter = "Dear all,\n" + "as before, so now\nand then\n" * 9
    assert len(read(as_csv([*survey(), ["P", letter, "S", 1]]))) == 61


def test_years_and_numbers_may_head_columns(both):
    rows = [[f"land {n}", *(round(DRAW.uniform(0, 4000), 1) for _ in range(4))] for n in range(40)]
    for header in ["Country", 1990, 1991, 1992, 1995], ["", 16.5, 17.5, 18.5, 19.5]:
        dataset = both(as_csv([header, *rows]))
        assert (len(dataset), dataset.codebook.column_names[1:]) == (40, list(map(str, header[1:])))


def test_a_short_header_above_row_names_is_no_title(read):
    rows = [[f"land {n}", DRAW.randrange(900) if n % 7 else "NA", DRAW.randrange(900)] for n in range(1, 60)]
    dataset = read(as_csv([["", "births", "income"], *rows]))
    assert (len(dataset), dataset.codebook.column_names) == (59, ["col1", "births", "income"])


def test_gaps_in_the_last_column_of_numbers_are_no_padding(both):
    rows = [[DRAW.randrange(20) for _ in range(4)] + [DRAW.randrange(20) if n % 9 else ""] for n in range(90)]
    assert both(as_csv([[f"q{n}" for n in range(5)], *rows])).codebook.options.format == "table"
    rows = [[*row[:2], row[2] if n % 2 else ""] for n, row in enumerate(rows)]
    assert both(as_csv([["whorls", "loops", "arches"], *rows])).codebook.options.format == "table"


@pytest.mark.parametrize("width", [1, 3])
def test_measures_between_spaces_are_a_table_under_any_name(read, width):
    rows = [[round(DRAW.gauss(0, 9), 4) for _ in range(width)] for _ in range(50)]
    dataset = read(as_csv(rows, " "), suffix=".csv")
    assert (len(dataset), len(dataset.codebook)) == (50, 5 * width)


def test_ragged_codes_with_a_point_are_baskets(read):
    rows = [[f"250.{GOODS.index(item) + 1}" for item in row] for row in BASKETS]
    assert sets_of(read(as_csv(rows))) == list(map(set, rows))


def test_long_rows_in_no_order_are_read_or_stop(both, read):
    rows = [[key, f"band {DRAW.randrange(50)}"] for _ in range(2) for key in range(1200)]
    frame = pd.DataFrame(rows, columns=["user", "artist"])
    assert len(read(frame.to_csv(index=False))) == len(read_python(frame)) == 1200
    DRAW.shuffle(rows)
    with pytest.raises(InputError, match="--basket 'who' --item 'what'"):
        both(as_csv([["who", "what"], *rows]))
    with pytest.raises(InputError, match="--basket 1 --item 2"):
        read(as_csv([*row, DRAW.randrange(5)] for row in sorted(rows)))


def test_oranges_rows_may_have_gaps_and_annotations(read):
    top = [["way", "home", "pet"], ["d", "", "string"], ["class", "", "meta type=image"]]
    assert sets_of(read(as_csv([*top, *ANSWERS], "\t"))) == [{f"home={row[1]}"} for row in ANSWERS]


def test_items_between_spaces_after_a_key_stop_the_reading(both):
    rows = [[item.replace(" ", "_") for item in row] for row in BASKETS]
    text = as_csv([["tid", "items"], *enumerate(map(" ".join, rows))])
    with pytest.raises(InputError, match="--split ' '"):
        both(text)
    assert sets_of(both(text, split=" ")) == list(map(set, rows))


def test_any_words_above_the_keys_of_ragged_rows_are_a_header(read):
    rows = [[n, *row] for n, row in enumerate(BASKETS)]
    assert sets_of(read(as_csv([["order", "things bought"], *rows]))) == SETS


def test_a_mark_in_every_cell_of_a_column_is_no_separator(read):
    rows = [[*row, ";".join(DRAW.sample(GOODS[:4], 2))] for row in ANSWERS]
    names = ["way", "home", "pet", "picks"]
    assert read(as_csv([names, *rows])).codebook.column_names == names


@pytest.mark.parametrize("separator", ["\t", " "])
@pytest.mark.parametrize("width", [3, 4])
def test_ratings_in_no_order_stop_the_reading(read, separator, width):
    draw = random.Random(1)
    rows = [[*(draw.randrange(n) for n in (300, 500, 5)), draw.randrange(10**9)][:width] for _ in range(900)]
    with pytest.raises(InputError, match="--basket 1 --item 2"):
        read(as_csv(rows, separator), suffix=".data")
    assert len(read(as_csv(rows, separator), suffix=".data", basket=1, item=2)) == len({r[0] for r in rows})


def test_keys_in_runs_stop_the_reading_under_any_names_but_a_panel_does_not(both, read):
    frame = pd.DataFrame(
        [[n, item] for n, row in enumerate(BASKETS) for item in row], columns=["Bon", "Ware"]
    )
    for text in frame.to_csv(), frame.assign(Menge=1).to_csv(index=False):
        with pytest.raises(InputError, match="--basket 'Bon' --item 'Ware'"):
            both(text)
    panel = [[firm, year, firm / 7 + year / 9] for firm in range(30) for year in range(12)]
    assert len(read(as_csv(panel, " "), suffix=".txt")) == len(panel)


@pytest.mark.parametrize("repeats", [1, 12])
def test_prose_above_the_data_is_skipped(read, repeats):
    prose = "These sales were noted in 1994 by a shop, and come as they are.\nPlease cite the paper.\n"
    for rows in BASKETS * 2, ANSWERS * 3:
        dataset = read(prose * repeats + as_csv(rows))
        assert sets_of(dataset) == sets_of(read(as_csv(rows)))
        assert f"{2 * repeats} title lines skipped" in notes_of(dataset)
    with pytest.raises(InputError, match="--skip-rows"):  # cut at its commas, a line could be the header
        read(prose.replace(" by", ", by") * repeats + as_csv(ANSWERS * 3))
    assert len(read(as_csv([["extra virgin olive oil"], *BASKETS]))) == len(BASKETS) + 1


@pytest.mark.parametrize("counts", [[[60]], [[9000, 16]], [[7], [16], [9000]]])
def test_lines_of_counts_above_numbered_items_stop_the_reading(read, counts):
    rows = [[str(3 * GOODS.index(item)) for item in row] for row in BASKETS]
    text = as_csv([*counts, *rows], " ")
    with pytest.raises(InputError, match=f"counts: give --skip-rows {len(counts)}, or --skip-rows 0"):
        read(text, suffix=".dat")
    assert sets_of(read(text, suffix=".dat", skip_rows=len(counts))) == list(map(set, rows))
    assert len(read(text, suffix=".dat", skip_rows=0)) == len(counts) + len(rows)


@pytest.mark.parametrize("blank", ["0", "-1", "-"])
def test_baskets_padded_with_any_mark_stop_the_reading(both, blank):
    rows = [[str(GOODS.index(item) + 1) for item in row] for row in baskets(200)]
    text = as_csv(padded(rows, blank))
    with pytest.raises(InputError, match=f"--format baskets --missing-value {blank},"):
        both(text, header=None)
    assert sets_of(both(text, header=None, format="baskets", missing_values=blank)) == list(map(set, rows))


def test_cells_that_hold_objects_are_not_cut(both):
    rows = [[*row, str([{"name": item} for item in own])] for row, own in zip(ANSWERS, BASKETS, strict=False)]
    dataset = both(as_csv([["way", "home", "pet", "bought"], *rows]))
    assert "multi" not in {field.role for field in dataset.codebook.fields}
