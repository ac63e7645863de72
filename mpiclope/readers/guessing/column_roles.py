"""Guesses which columns of a table are identifiers, measures, dates or lists, and not plain categories."""

import re

import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.core.text import listed, shown
from mpiclope.data.codebook import ITEM_ROLES, Field, Role
from mpiclope.data.columns import Column, as_text
from mpiclope.options.reading import DEFAULT_BINS, ReadOptions
from mpiclope.readers.dates import STYLES, date_style
from mpiclope.readers.guessing.basket_cells import list_mark, lists_error
from mpiclope.readers.guessing.sample import ENOUGH_ROWS, SNIFFED_ROWS
from mpiclope.readers.numbers import decimal_mark, is_number, sample_texts, value_numbers
from mpiclope.readers.spellings import R_MISSING

NEARLY_ALL = 0.95  # a column with this fraction of distinct values may be an identifier
MOST_CODES = 32  # whole numbers or dates with more distinct values than this are a measure
MOST_FRACTIONS = 10  # the same for numbers with fractions among them
ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|no|nr|num|number|key|code|index|zip|postcode)\W*$)|[a-z](ID|Id|No|Code)$"
)
ROW_NAMES = ("col1", "Unnamed: 0")  # what a first column is called that has no heading in a header
_MOST_BESIDE_LISTS = 2  # a judgement: among so few columns, one of lists is what the table is about


def guess_field(
    sample: Column, role: Role | None, is_first: bool, n_rows: int, options: ReadOptions
) -> Field:
    """From a sample, with distinct values, of a column of `n_rows`. `role` is what the user gave, if any."""
    name = sample.name
    texts = sample_texts(sample) - options.markers - {R_MISSING} if sample.is_text else set()
    if role == "multi":
        marks = options.split or list_mark(texts) or max(";|,", key="".join(texts).count)
        return Field(name, role, notation=marks)
    is_varied = len(sample.values) > MOST_FRACTIONS and not sample.nominal
    style = None if sample.nominal and not role else date_style(texts)
    if style or role or (is_varied and _looks_numeric(sample, texts)):
        notation = style or decimal_mark(sample, options)
        numbers = sample.spread(value_numbers(sample, notation, options), np.nan)
        if role and np.isnan(numbers).all():
            raise InputError(f"column {shown(name)} is given to --numeric, but holds no numbers")
        if style and not role:
            role = "numeric" if len(np.unique(numbers)) > MOST_CODES else "category"
        role = role or _role_of_numbers(name, numbers, is_first, n_rows)
        role = "category" if role == "numeric" and options.bins == 0 else role
        return Field(name, role, notation=notation if style or role == "numeric" else ".")
    if mark := not sample.nominal and list_mark(texts):
        return Field(name, "multi", notation=mark)
    return Field(name, "id" if sample.is_text and _nearly_all_distinct(sample) else "category")


def settled(
    fields: list[Field], guessed: dict[int, Column], options: ReadOptions
) -> tuple[list[Field], list[str]]:
    """The fields, seen together, and notes on the choices that the user did not make, by their samples."""
    clustered = [at for at, field in enumerate(fields) if field.role in ITEM_ROLES]
    if not clustered and not guessed:
        raise InputError("no column is left to cluster")
    if not clustered:
        fields = [Field(f.name, "category") if at in guessed else f for at, f in enumerate(fields)]
    few = (clustered or guessed) if len(clustered) <= _MOST_BESIDE_LISTS else ()
    for at in filter(guessed.__contains__, few):
        sample, mark = guessed[at], fields[at].notation if fields[at].role == "multi" else None
        # Spaces would cut any names into words, so they count only where nothing else is clustered.
        if len(clustered) <= 1 and (clustered or len(guessed) <= 2) and sample.is_text and not sample.nominal:
            mark = mark or list_mark(list(map(as_text, sample.values[:SNIFFED_ROWS].to_pylist())), " ")
        if mark:
            raise lists_error(sample.texts(), mark)
    kept, chosen = "--category COL keeps", [fields[at] for at in guessed]
    bins = f"cut into at most {options.bins or DEFAULT_BINS} quantile bins"
    kinds = [
        ("left out as an identifier", [f for f in chosen if f.role == "id"], f"{kept} it"),
        (
            "cut into their several values",
            [f for f in chosen if f.role == "multi"],
            f"{kept} the cells whole",
        ),
        *(
            (f"read as {STYLES[s]}", [f for f in fields if f.notation == s], f"{kept} the text")
            for s in STYLES
        ),
        (bins, [f for f in fields if f.role == "numeric"], f"{kept} the values"),
    ]
    return fields, [
        f"{what}: {listed([f.name for f in some])} ({advice})" for what, some, advice in kinds if some
    ]


def is_measure(sample: Column, options: ReadOptions) -> bool:
    """Whether a column that is profiled has a mean, and not categories."""
    texts = sample_texts(sample) - options.markers
    return len(sample.values) > MOST_FRACTIONS and not sample.nominal and _looks_numeric(sample, texts)


def _looks_numeric(column: Column, texts: set[str]) -> bool:
    """Whether the values are numbers, apart from a few words."""
    numbers = [text for text in texts if is_number(text)]
    padded = any(re.match(r"0\d+$", text) for text in numbers)  # 007 is a code
    return not column.is_text or (
        not padded and len(texts) - len(numbers) <= max(2, len(texts) // 10) < 2 * len(numbers)
    )


def _role_of_numbers(name: str, cells: np.ndarray, is_first: bool, n_rows: int) -> Role:
    numbers = cells[np.isfinite(cells)]
    if not len(numbers):
        return "category"
    rising = bool((numbers[1:] > numbers[:-1]).all())
    ordered = numbers if rising else np.sort(numbers)
    distinct = 1 + np.count_nonzero(ordered[1:] != ordered[:-1])
    if (ordered != np.rint(ordered)).any():
        return "numeric" if distinct > MOST_FRACTIONS else "category"
    named_so, span, in_all = (
        bool(ID_NAME.search(name)),
        ordered[-1] - ordered[0],
        distinct * n_rows / len(cells),
    )
    if (
        distinct >= NEARLY_ALL * max(len(numbers), len(cells) / 2, ENOUGH_ROWS)
        and span + 1 >= NEARLY_ALL * in_all
    ):
        # Incomes are distinct too, but unlike serial numbers they are unordered and of any size.
        one_size = len(as_text(ordered[0])) == len(as_text(ordered[-1]))
        is_id = named_so or rising or span < 2 * in_all or (distinct == len(cells) and (is_first or one_size))
        return "id" if is_id else "numeric"
    return "numeric" if distinct > MOST_CODES and not named_so else "category"


def _nearly_all_distinct(sample: Column) -> bool:
    """Whether nearly all filled cells differ. The column must be about half full or more."""
    if len(sample) < ENOUGH_ROWS or len(sample.values) < NEARLY_ALL * len(sample) / 2:
        return False
    gaps = sum(int(cells.sum()) for text in ("", R_MISSING) if (cells := sample.holds(text)) is not None)
    return len(sample.values) >= NEARLY_ALL * max(len(sample) - gaps, len(sample) / 2, ENOUGH_ROWS)
