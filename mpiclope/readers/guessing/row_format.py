"""Guesses `--format`: whether a row is a record of a table, a basket, or one item of a basket."""

import re
from collections import Counter
from itertools import chain, groupby, zip_longest
from typing import NamedTuple

from mpiclope.core.errors import InputError
from mpiclope.core.text import shown
from mpiclope.readers.guessing.basket_cells import list_mark
from mpiclope.readers.guessing.column_roles import ROW_NAMES
from mpiclope.readers.guessing.sample import ENOUGH_ROWS, NULL_WORDS, Cells, Rows, usual_width
from mpiclope.readers.numbers import is_number

_SCALE = 12  # a judgement: the most answers that a survey's scale has
_MANY_KEYS = 100  # a judgement: two columns with so many values are hardly a table of categories
_NARROW = 4  # a judgement: so few columns are a key, an item, and perhaps a rating and a time
_BASKET_NAME = re.compile(
    r"basket|invoice|order|receipt|trans|ticket|bill|cart|session|customer|member|user|^tid$", re.I
)
_ITEM_NAME = re.compile(
    r"item|product|sku|stock|article|isbn|^(movie|film|book|song|track|artist|tag)_?(id|name)?$", re.I
)


class Overlap(NamedTuple):
    """How far the columns have values in common. A table's columns have their own, and baskets' do not."""

    recurring: float  # the fraction of cells whose value is in another cell too
    shared: float  # the fraction of those whose value is in another column too
    has_own: bool  # whether some well-filled column has almost no value in common with the others
    pairs: int  # the number of pairs of equal cells within a row
    chance_pairs: float  # the number of such pairs that independent columns would give
    n_values: int  # that recur

    @classmethod
    def of(cls, rows: Rows) -> "Overlap":
        columns = [Counter(filter(None, cells)) for cells in zip_longest(*rows)]
        totals = Counter(filter(None, chain.from_iterable(rows)))
        recurring = [sum(n for value, n in column.items() if totals[value] > 1) for column in columns]
        shared = [sum(n for value, n in column.items() if totals[value] > n) for column in columns]
        across = sum(n * (totals[value] - n) for column in columns for value, n in column.items())
        repeating = (row for row in rows if len(set(row)) < len(row))
        return cls(
            sum(recurring) / max(totals.total(), 1),
            sum(shared) / max(sum(recurring), 1),
            any(ENOUGH_ROWS <= many > 10 * some for many, some in zip(recurring, shared, strict=True)),
            sum(n * (n - 1) // 2 for row in repeating for n in Counter(filter(None, row)).values()),
            across / 2 / len(rows),
            sum(count > 1 for count in totals.values()),
        )

    @property
    def repeats_by_chance(self) -> bool:
        """Answers in a row repeat as often as chance has it. Items in a basket seldom do."""
        return self.pairs > 0.3 * self.chance_pairs


def guess_format(rows: Rows, separator: str | None) -> str | None:
    """Missing cells must be empty. None means that every row is full, so only a header could tell."""
    width, regular = usual_width(rows)
    head = list(filter(None, chain.from_iterable(rows[-ENOUGH_ROWS:])))
    fractions = set(filter(_is_fraction, set(head)))
    if (fractions and regular == 1 < width) or 3 * len(fractions) > max(len(head), ENOUGH_ROWS):
        return "table"  # measures, and not codes such as 250.1, which would recur
    if width == 1:
        return None if regular == 1 else "baskets"
    with_inner_gaps = sum("" in row[: len(row) - row.count("")] for row in rows)
    if with_inner_gaps > len(rows) / 20:
        return "table" if regular > 0.5 else "baskets"
    overlap = Overlap.of(rows)
    often_repeats = overlap.repeats_by_chance and overlap.pairs > max(2, len(rows) / 5)
    is_survey = often_repeats and overlap.n_values <= _SCALE
    if separator == " ":
        if regular < 1:
            return "baskets"
        kinds = {all(map(is_number, cells)) for cells in list(zip(*rows[:ENOUGH_ROWS], strict=True))[1:]}
        crowded = sum(len(set(row)) for row in rows) < 0.75 * width * len(rows)
        return "table" if len(rows) >= ENOUGH_ROWS and (crowded or len(kinds) > 1) else None
    if regular < 1:  # a broken table must be refused, not taken for baskets
        is_nearly_table = regular > 0.9 and (overlap.has_own or overlap.pairs > len(rows))
        is_table = overlap.shared < 0.2 or (is_survey and regular >= 2 / 3) or is_nearly_table
        is_plain_to_see = len(rows) >= ENOUGH_ROWS and overlap.recurring > 0.5
        return "table" if is_table and (regular >= 2 / 3 or is_plain_to_see) else "baskets"
    if overlap.has_own or overlap.shared < 0.3 or is_survey:
        return "table"
    padded = sum(not row[-1] for row in rows)  # the longest basket sets the width, so few rows are full
    if padded > len(rows) / 4 * overlap.repeats_by_chance:
        return "baskets"
    return "table" if overlap.repeats_by_chance or min(overlap.shared, overlap.recurring) < 0.5 else None


def padding_word(rows: Rows) -> str | None:
    """R's `NA`, or any word that only ends rows, if they would be baskets with gaps in its place."""
    word, count = Counter(row[-1] for row in rows).most_common(1)[0]
    if not word or len(rows) < ENOUGH_ROWS or 2 * count < len(rows):
        return None
    tails = [row.count(word) for row in rows]
    only_ends = all(word not in row[: len(row) - tail] for row, tail in zip(rows, tails, strict=True))
    if word not in NULL_WORDS and not (only_ends and len(set(tails)) > _NARROW):
        return None
    blanked = [["" if cell == word else cell for cell in row] for row in rows]
    return word if guess_format(blanked, None) == "baskets" else None


def full_rows_format(rows: Rows, separator: str | None) -> str:
    """Settles what `guess_format` left open, when no header names the columns."""
    if separator == " " or len(rows[0]) == 1 or Overlap.of(rows).chance_pairs >= 5:
        return "baskets"
    raise InputError(
        "its columns share their values, in too few rows to tell why: give --format table or baskets"
    )


def is_long(header: Cells, rows: Rows) -> bool:
    """Whether a row is one item of a basket. With more than two columns, the user has to say which."""
    columns = list(zip(*rows, strict=False))
    names, is_narrow = header[: len(columns)] if len(header) > 1 else [], len(columns) <= _NARROW
    if len(columns) < 2 or not (names or is_narrow):
        return False
    keys = [at for at, name in enumerate(names) if _BASKET_NAME.search(name)]
    items = [at for at, name in enumerate(names) if _ITEM_NAME.search(name) and at not in keys[:1]]
    # Row labels may come first, or the key twice, as from IBM's generator.
    is_led = columns[0] == columns[1] or not {"", *ROW_NAMES}.isdisjoint(names[:1])
    first = int(is_led and len(columns) > 2)
    key, item = (keys or [first])[0], (items or [first + 1])[0]
    n_keys, n_items = len(set(columns[key])), len(set(columns[item]))
    n_pairs = len(set(zip(columns[key], columns[item], strict=True)))
    is_measure = not items and any(map(_is_fraction, columns[item][:ENOUGH_ROWS]))
    if key == item or n_pairs < 0.7 * len(rows) or is_measure:
        return False
    # A sample holds few long baskets. Then a key that is named so, and has no item twice, will do.
    has_long_runs = bool(keys) and n_pairs == len(rows) >= ENOUGH_ROWS * n_keys and n_keys > 1
    items_recur = n_items < 0.9 * len(rows)
    by_runs = _is_in_runs(columns[key]) and (n_keys >= 10 or has_long_runs) and n_items >= 10 and items_recur
    is_pair = len(columns) == 2 and len(rows) >= ENOUGH_ROWS and not list_mark(set(columns[item]), ";|, ")
    # In a large file whose rows are in no order, a sample seldom has a key twice.
    by_names = bool(keys and items) and (n_keys < len(rows) or is_pair)
    if len(columns) == 2 and key == 0 and (by_names or by_runs):
        return True
    # A panel has its subjects in runs too, but each with every time, or with numbers under a name.
    is_panel = n_pairs > 0.9 * n_keys * n_items or (bool(names) and is_number(columns[item][0]))
    are_ids = is_narrow and all(name.lower().endswith("id") for name in names[first : first + 2])
    is_rated = are_ids and item + 1 < len(columns) and len(set(columns[item + 1])) <= _SCALE
    is_varied = n_items >= _MANY_KEYS / 3 or (is_rated and _is_in_runs(columns[item]))
    are_many = _MANY_KEYS <= n_keys < len(rows) and is_varied and items_recur
    if (
        (by_names and (is_narrow or n_keys < 0.9 * len(rows)))
        or (by_runs and (keys or items or (is_narrow and not is_panel)))
        or ((is_pair or is_rated) and are_many and not any(map(_is_fraction, columns[key][:ENOUGH_ROWS])))
    ):
        basket, thing = (repr(shown(names[at])) if names and names[at] else at + 1 for at in (key, item))
        advice = f"give --basket {basket} --item {thing} or other columns, or --format table or baskets"
        raise InputError(f"a row looks like one item of a basket: {advice}")
    return False


def _is_in_runs(cells: Cells) -> bool:
    return len(set(cells)) == sum(1 for _ in groupby(cells)) <= len(cells) / 1.5


def _is_fraction(cell: str) -> bool:
    return ("." in cell or "," in cell) and is_number(cell) and not cell.endswith(".0")
