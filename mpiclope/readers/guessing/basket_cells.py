"""Guesses what the cells of baskets hold, if not items: a key, a count, an amount, or a whole list."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Set
from itertools import chain, pairwise

from mpiclope.core.errors import InputError
from mpiclope.core.text import shown
from mpiclope.data.codebook import Codebook
from mpiclope.readers.dates import date_style
from mpiclope.readers.guessing.sample import ENOUGH_ROWS, Cells, Rows, usual_width
from mpiclope.readers.numbers import is_number

# As Python, NumPy and R write a collection. Round brackets alone may be part of an item.
_COLLECTION = re.compile(r"""(?s)(?:\w+\()?[\[{](.*)[\]}]\)?|c?\((['"].*['"],?|[\d, ]+)\)""")
_OBJECT = re.compile(r"""\{['"][^'"]*['"]:""")
_QUOTED = re.compile(r"'([^']*)'|\"([^\"]*)\"")
_NO = frozenset(["", "0", "0.0", "false", "f", "no", "n"])
YES = frozenset(["1", "1.0", "true", "t", "yes", "y", "x"])
_MOST_LEADING = 3
_EXPECTED_REPEATS = 10  # a judgement: where items would recur so often, that a column's never do is no chance


def list_mark(texts: Collection[str], marks: Iterable[str] = ";|,") -> str | None:
    """The mark inside these distinct lists. Unlike in `Doe, Jane`, pieces recur and change places."""
    whole = "".join(texts)
    for mark in (mark for mark in marks if mark in whole and not _OBJECT.search(whole)):
        lists = [[piece.strip() for piece in list_pieces(text, mark)] or [""] for text in texts]
        pieces, firsts = list(chain.from_iterable(lists)), {row[0] for row in lists}
        moving = firsts.intersection(chain.from_iterable(row[1:] for row in lists))
        is_uneven = len(set(map(len, lists))) > 1 and not all(map(is_number, texts))
        if is_uneven and 2 * len(set(pieces)) < len(pieces) and 3 * len(moving) > len(firsts):
            return mark
    return None


def lists_error(texts: Collection[str], mark: str) -> InputError:
    """Cells like `milk,eggs` would each be a category of their own, and the clusters meaningless."""
    example = shown(min(text for text in texts if mark in text))
    return InputError(
        f"cells such as {example!r} look like lists: give --split {mark!r} to cluster them as baskets, "
        "--multi COL to cluster them with the other columns, or --category COL to keep them whole"
    )


def list_pieces(text: str, mark: str) -> list[str]:
    """The items of `milk,eggs`, or of `['milk', 'eggs']` as pandas writes a list."""
    if inner := text.endswith(("]", "}", ")")) and _COLLECTION.fullmatch(text):
        text = inner[1] or inner[2] or ""
        if text.startswith(("'", '"')):
            return [single or double for single, double in _QUOTED.findall(text)]
    return text.split(mark)


def list_columns(columns: dict[int, Cells], mark: str) -> list[int]:
    """Those for `--split`: plain lists, or else the one with the mark whose pieces recur most."""

    def repeats(at: int) -> float:
        pieces = [piece.strip() for cell in columns[at] for piece in list_pieces(cell, mark)]
        return len(pieces) / max(len(set(pieces)), 1)

    marked = [at for at, cells in columns.items() if any(mark in cell or cell[:1] == "[" for cell in cells)]
    plain = [at for at in marked if list_mark(set(columns[at]), [mark])]
    return plain or sorted(marked or columns, key=repeats)[-1:]


def leading_fields(rows: Rows, items: Set[str] = frozenset()) -> list[str]:
    """For each first field that is no item: "count", "key", "date" or "other". `items` are known."""
    lengths = [len(row) - row.count("") for row in rows]
    if len(rows) < ENOUGH_ROWS:
        return []
    columns = [[row[at] if at < len(row) else "" for row in rows] for at in range(_MOST_LEADING + 1)]
    is_uneven, kinds = len(set(lengths)) > 1, list[str]()
    for at, cells in enumerate(columns[:-1] if is_uneven else ()):
        if sum(
            cell == str(length - at - 1) for cell, length in zip(cells, lengths, strict=True)
        ) > 0.95 * len(rows):
            return [*("key" if len(set(column)) == len(rows) else "date" for column in columns[:at]), "count"]
    for at, cells in enumerate(columns):
        later = Counter(filter(None, chain.from_iterable(row[at + 1 :] for row in rows)))
        found = sum(cell in later or cell in items for cell in cells)
        recurring = (later.total() - len(later)) / max(later.total(), 1)
        is_key = len(set(cells)) == len(rows)
        is_serial = (
            is_key
            and all(map(str.isdecimal, cells))
            and all(int(b) - int(a) == 1 for a, b in pairwise(cells))
        )
        if (
            at == _MOST_LEADING
            or not all(cells)
            or recurring * len(rows) < _EXPECTED_REPEATS
            or (found and not is_serial)
        ):
            break
        kinds.append("key" if is_key else "date" if date_style(set(cells[:ENOUGH_ROWS])) else "other")
    # Sorted items have first places of their own too. Only what follows them shows that they are not items.
    is_numbered = all(map(str.isdecimal, later))
    if "other" in kinds and not (is_uneven and 2 * found > len(rows) and not is_numbered):
        return kinds[: kinds.index("other")]
    return kinds


def is_absent(text: str) -> bool | None:
    """Whether an amount says no or zero. None if the text is no amount."""
    if text.lower() in _NO or text.lower() in YES:
        return text.lower() in _NO
    return not re.search("[1-9]", re.split("[eE]", text)[0]) if is_number(text) else None


def amount_columns(columns: dict[int, Cells]) -> list[int]:
    """The columns that could say how much of an item a row has. Unlike an age, that is sometimes none."""
    fitting = []
    for at, cells in columns.items():
        verdicts = set(map(is_absent, values := set(cells)))
        is_measure = verdicts == {False} and len(values) > 1 and (len(cells) >= ENOUGH_ROWS or not at)
        is_key = len(values) == len(cells) >= ENOUGH_ROWS // 4 and not any("." in value for value in values)
        fitting += [at] if None not in verdicts and not is_measure and not is_key else []
    return fitting


def are_amounts(columns: dict[int, Cells]) -> bool:
    """Whether most columns say yes or no, or are numbers with zeros within rows, not just after them."""
    fitting = [columns[at] for at in amount_columns(columns)]
    if len(fitting) <= 2 or 2 * len(fitting) <= len(columns):
        return False
    absent = {text: is_absent(text) for text in set(chain.from_iterable(fitting))}
    inner = (
        bytes(not absent[cell] for cell in row).rstrip(b"\0").count(0) for row in zip(*fitting, strict=True)
    )
    return are_flags(absent) or sum(inner) > len(fitting[0])


def are_flags(texts: Collection[str]) -> bool:
    """Whether the texts are one spelling of yes, and otherwise only spellings of no."""
    others = {text.lower() for text in texts} - _NO
    return others <= YES and len({text.removesuffix(".0") for text in others}) == 1


def was_flag_table(known: Codebook) -> bool:
    return any(field.role == "flag" for field in known.fields)


def is_matrix_of_amounts(rows: Rows, markers: Set[str], like: Codebook | None) -> bool:
    if like is not None and like.fields and (len(like) or was_flag_table(like)):
        return was_flag_table(like)
    columns = (["" if cell in markers else cell for cell in cells] for cells in zip(*rows, strict=True))
    return usual_width(rows)[1] == 1 and are_amounts(dict(enumerate(columns)))
