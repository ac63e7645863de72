"""Seeded synthetic inputs, as transactions or as files."""

import string
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from xopen import xopen

from mpiclope.core.files import replacing
from mpiclope.data.arrays import starts_of, text_array
from mpiclope.data.codebook import Codebook, Field
from mpiclope.data.columns import Column
from mpiclope.data.dataset import Dataset
from mpiclope.data.transactions import Transactions
from mpiclope.options.reading import ReadOptions
from mpiclope.records.inputs import save_dataset

_ROWS_AT_ONCE = 1 << 14  # random numbers are drawn block by block, so this changes what a seed gives

_SHOPPER_COLUMNS = ("home", "travels_by", "shops_on", "shops_at", "pays_with", "breakfast", "dinner", "drink")
_SHOPPERS = {
    "student": ("dormitory", "bicycle", "Friday", "night", "phone", "cereal", "noodles", "cola"),
    "family": ("house", "car", "Saturday", "morning", "credit card", "cereal", "pasta", "juice"),
    "commuter": ("flat", "train", "Monday", "evening", "phone", "croissant", "ready meal", "coffee"),
    "retiree": ("cottage", "bus", "Tuesday", "morning", "cash", "porridge", "roast", "tea"),
    "athlete": ("flat", "foot", "Sunday", "noon", "watch", "eggs", "salmon", "water"),
}
_SUBSCRIBER_COLUMNS = ("plan", "contract", "device", "watches", "watches_at", "pays_by", "joined_by")
# A segment's habits; then its usual months of tenure, its usual spend, and its chance of leaving.
_SUBSCRIBERS = {
    "families": (("family", "yearly", "television", "cartoons", "morning", "bank", "bundle"), 36, 42, 0.05),
    "trialists": (("basic", "monthly", "phone", "series", "night", "gift card", "free trial"), 3, 9, 0.55),
    "commuters": (("basic", "yearly", "phone", "news", "morning", "card", "advert"), 20, 14, 0.12),
    "fans": (("sport", "monthly", "television", "football", "weekend", "card", "advert"), 10, 55, 0.35),
    "cinephiles": (("premium", "yearly", "projector", "films", "evening", "bank", "friend"), 50, 31, 0.03),
    "students": (("student", "monthly", "laptop", "series", "night", "wallet", "friend"), 12, 7, 0.22),
}


class Planted(NamedTuple):
    """Transactions, and the group that each was drawn from."""

    transactions: Transactions
    groups: np.ndarray


def letters(rows: int, seed: int = 0) -> Transactions:
    """The input of the published scalability study: five distinct Latin letters a transaction."""
    random = np.random.default_rng(seed)
    cells = np.empty((rows, 5), np.int32)
    for block in _blocks(cells):
        block[:] = random.random((len(block), 26)).argsort()[:, :5]
    return _rectangle(np.sort(cells), 26)


def census_like(rows: int, seed: int = 0, columns: int = 68, groups: int = 2000) -> Transactions:
    """A table shaped like US Census 1990: 2 to 10 codes a column, unequal groups, 5% of cells changed."""
    return _census(rows, seed, columns, groups).transactions


def baskets(
    rows: int, seed: int = 0, items: int = 20_000, groups: int = 200, length: int = 10
) -> Transactions:
    """Baskets of about `length` picks: 80% from a group's own favourites, the rest by Zipf's law."""
    return _baskets(rows, seed, items, groups, length).transactions


def _census(rows: int, seed: int, columns: int = 68, groups: int = 2000) -> Planted:
    random = np.random.default_rng(seed)
    levels = random.integers(2, 11, columns)
    typical = random.integers(levels, size=(groups, columns))
    return _noisy_table(random, typical, levels, _skewed(random, groups, rows, 0.7), 0.05)


def _noisy_table(
    random: np.random.Generator, typical: np.ndarray, levels: np.ndarray, members: np.ndarray, noise: float
) -> Planted:
    """Each row is its group's typical row, with the fraction `noise` of cells moved to the next value."""
    firsts = starts_of(levels)[:-1]
    usual, changed = (typical + firsts).astype(np.int32), (typical + 1) % levels + firsts
    cells = usual[members]
    for block, groups in zip(_blocks(cells), _blocks(members), strict=True):
        row, column = divmod(np.flatnonzero(random.random(block.size, np.float32) < noise), len(levels))
        block[row, column] = changed[groups[row], column]
    item_columns = np.repeat(np.arange(len(levels), dtype=np.int32), levels)
    return Planted(_rectangle(cells, len(item_columns), item_columns), members)


def _baskets(rows: int, seed: int, items: int = 20_000, groups: int = 200, length: int = 10) -> Planted:
    random = np.random.default_rng(seed)
    favourites = random.integers(items, size=(groups, 3 * length))
    members = _skewed(random, groups, rows, 0.7)
    lengths, parts = [np.empty(0, np.int64)], [np.empty(0, np.int32)]
    for block in _blocks(members):
        sizes = 1 + random.negative_binomial(3, 3 / (length + 2), len(block))
        owners = np.repeat(np.arange(len(block)), sizes)
        picks = favourites[block[owners], (3 * length * random.random(len(owners)) ** 2).astype(int)]
        strays = np.flatnonzero(random.random(len(owners)) < 0.2)
        picks[strays] = _skewed(random, items, len(strays), 1.0)
        pairs = np.sort(owners * items + picks)
        owners, picks = divmod(pairs[np.diff(pairs, prepend=-1) > 0], items)
        lengths.append(np.bincount(owners))
        parts.append(picks.astype(np.int32))
    return Planted(Transactions(starts_of(np.concatenate(lengths)), np.concatenate(parts), items), members)


def _skewed(random: np.random.Generator, choices: int, size: int, exponent: float) -> np.ndarray:
    """Draws where choice i has weight (i + 1) ** -exponent."""
    bounds = np.cumsum(np.arange(1, choices + 1) ** -exponent)
    return np.searchsorted(bounds, random.random(size) * bounds[-1])


def _rectangle(cells: np.ndarray, n_items: int, item_columns: np.ndarray | None = None) -> Transactions:
    return Transactions(np.arange(len(cells) + 1) * cells.shape[1], cells.reshape(-1), n_items, item_columns)


def _blocks(array: np.ndarray) -> Iterator[np.ndarray]:
    return (array[at : at + _ROWS_AT_ONCE] for at in range(0, len(array), _ROWS_AT_ONCE))


def _letters_dataset(rows: int, seed: int) -> Dataset:
    return Dataset(letters(rows, seed), Codebook(ReadOptions("baskets"), list(string.ascii_lowercase)))


def _census_dataset(rows: int, seed: int) -> Dataset:
    table, members = _census(rows, seed)
    assert table.item_columns is not None
    codes = np.arange(table.n_items) - np.searchsorted(table.item_columns, table.item_columns)
    fields = [Field(f"q{number}", "category") for number in range(1, table.item_columns[-1] + 2)]
    codebook = Codebook(ReadOptions("table"), list(map(str, codes)), table.item_columns, fields, named=True)
    return Dataset(table, codebook, _group_column(members))


def _baskets_dataset(rows: int, seed: int) -> Dataset:
    transactions, members = _baskets(rows, seed)
    return Dataset(transactions, Dataset.of(transactions).codebook, _group_column(members))


def _shoppers_dataset(rows: int, seed: int) -> Dataset:
    random = np.random.default_rng(seed)
    planted, values = _habits(random, list(_SHOPPERS.values()), rows, 0.05)
    return _customers(planted, _SHOPPER_COLUMNS, values, list(_SHOPPERS))


def _subscribers_dataset(rows: int, seed: int) -> Dataset:
    random = np.random.default_rng(seed)
    habits, *usual = zip(*_SUBSCRIBERS.values(), strict=True)
    (table, members), values = _habits(random, habits, rows, 0.15)
    months, spend, leaving = np.array(usual)[:, members]
    drawn = {
        "months": np.ceil(months * random.lognormal(0, 0.4, rows)).astype(int),
        "spend": (spend * random.lognormal(0, 0.3, rows)).round(2),
        "left": np.where(random.random(rows) < leaving, "yes", "no"),
    }
    assert table.item_columns is not None
    cells, columns = [table.items.reshape(rows, -1)], table.item_columns.tolist()
    for column, found in enumerate(drawn.values(), len(_SUBSCRIBER_COLUMNS)):
        distinct, codes = np.unique(found, return_inverse=True)
        cells.append(codes + len(values))
        values += map(str, distinct.tolist())
        columns += [column] * len(distinct)
    table = _rectangle(np.column_stack(cells).astype(np.int32), len(values), np.array(columns, np.int32))
    return _customers(Planted(table, members), (*_SUBSCRIBER_COLUMNS, *drawn), values, list(_SUBSCRIBERS))


def _habits(
    random: np.random.Generator, segments: Sequence[Sequence[str]], rows: int, noise: float
) -> tuple[Planted, list[str]]:
    """Rows that mostly have the words of their segment, and each item's word."""
    habits = [np.unique(column, return_inverse=True) for column in zip(*segments, strict=True)]
    typical = np.array([codes for _, codes in habits]).T
    levels = np.array([len(words) for words, _ in habits])
    planted = _noisy_table(random, typical, levels, _skewed(random, len(segments), rows, 0.5), noise)
    return planted, [str(word) for words, _ in habits for word in words]


def _customers(planted: Planted, columns: Sequence[str], values: list[str], segments: list[str]) -> Dataset:
    table, rows = planted.transactions, len(planted.groups)
    truth = Column("segment", planted.groups, text_array(segments)).pruned()
    customers = Column("customer", np.arange(rows), text_array([f"C{row + 1:04}" for row in range(rows)]))
    fields = [Field(name, "category") for name in columns]
    codebook = Codebook(ReadOptions("table"), values, table.item_columns, fields, named=True)
    return Dataset(table, codebook, truth, [customers])


def _group_column(members: np.ndarray) -> Column:
    names = text_array([f"g{group + 1}" for group in range(members.max(initial=0) + 1)])
    return Column("group", members, names).pruned()


KINDS: dict[str, Callable[[int, int], Dataset]] = {
    "letters": _letters_dataset,
    "census": _census_dataset,
    "baskets": _baskets_dataset,
    "shoppers": _shoppers_dataset,
    "subscribers": _subscribers_dataset,
}


def write(kind: str, path: Path | None, rows: int, seed: int = 0, truth: bool = False) -> None:
    """Tables as CSV and baskets a line each, to standard output if there is no path. `.h5` is encoded.

    With `truth`, the planted group leads each row. Shoppers always have theirs.
    """
    dataset = KINDS[kind](rows, seed)
    if not truth and kind != "shoppers":
        dataset = replace(dataset, truth=None)
    if path is None:
        _write_text(dataset, sys.stdout.buffer)
    elif path.suffix.lower() in (".h5", ".hdf5"):
        save_dataset(path, dataset)
    else:
        compression = "gz" if path.suffix.lower() == ".gz" else None
        with replacing(path) as temporary, xopen(temporary, "wb", threads=0, format=compression) as file:
            _write_text(dataset, file)


def _write_text(dataset: Dataset, file: IO[bytes]) -> None:
    """Looks up a whole block's cells at once in an array of NUL-padded words, then deletes the padding."""
    rows, codebook = dataset.transactions[:], dataset.codebook
    leading = [*dataset.identifiers, *([] if dataset.truth is None else [dataset.truth])]
    separator = "," if codebook.fields else " "
    if codebook.fields:
        file.write(",".join([*(column.name for column in leading), *codebook.column_names]).encode() + b"\n")
    lists = [codebook.values, *(column.texts() for column in leading)]
    words = np.array([word + separator for words in lists for word in words], "S")
    firsts = np.cumsum(list(map(len, lists)))
    for at in range(0, len(rows), _ROWS_AT_ONCE):
        starts = rows.starts[at : at + _ROWS_AT_ONCE + 1]
        cells, starts = rows.items[starts[0] : starts[-1]], starts - starts[0]
        if leading:
            heads = [column.codes[at : at + _ROWS_AT_ONCE] + firsts[n] for n, column in enumerate(leading)]
            cells = np.insert(cells, np.repeat(starts[:-1], len(leading)), np.ravel(heads, "F"))
        ends = starts[1:] + len(leading) * np.arange(1, len(starts)) - 1
        padded = words.take(cells)
        padded.view(np.uint8)[ends * words.itemsize + np.strings.str_len(padded[ends]) - 1] = ord("\n")
        file.write(padded.tobytes().translate(None, b"\0"))
