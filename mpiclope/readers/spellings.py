"""When two texts are one value, and when a text is none."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np

from mpiclope.core.text import listed
from mpiclope.data.columns import Column, as_text
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.numbers import is_number

R_MISSING = "NA"
R_NOTE = f"{R_MISSING} means missing, as in R (--missing-value '?' keeps it as a value)"
_RARE = 5  # a judgement: a spelling is a slip if another is so many times as common
_FULL_WIDTH_TO_ASCII = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_WORD = re.compile(r"[^\W\d_]{3}|^no$")  # in a shorter run of letters, as in Aa and aa, case may be the point
_WHOLE = re.compile(r"\+?(-?)0*(\d+?)(?:\.0*)?")
_FRACTION = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d\d?)?")


def folded(text: str) -> str:
    """In lower case, and with East Asian full-width letters as plain ones."""
    return text.lower() if text.isascii() else text.translate(_FULL_WIDTH_TO_ASCII).casefold()


def comparable_texts(column: Column, options: ReadOptions) -> list[str]:
    """The column's values, folded if asked, and empty where they mean missing."""
    texts, markers = column.texts(), options.markers
    if options.fold_case:
        texts, markers = list(map(folded, texts)), frozenset(map(folded, markers))
    return ["" if text in markers else text for text in texts]


def has_r_gaps(columns: Iterable[Collection[str]]) -> bool:
    """Whether `NA` is in several columns or among numbers. In one column of words it may be Namibia."""
    others = [set(texts) - {R_MISSING, "", "?"} for texts in columns if R_MISSING in texts]
    return len(others) > 1 or any(texts and all(map(is_number, texts)) for texts in others)


def meaning(text: str) -> str:
    """One spelling for all those of a number, a moment or a word."""
    if whole := _WHOLE.fullmatch(text):
        return whole[1] + whole[2]
    if _FRACTION.fullmatch(text):
        number = float(text)
        is_single = abs(number) < 2**24 and float(np.float32(number)) == number
        return as_text(float(str(np.float32(number))) if is_single else number)
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text if text[4:5] == "-" else "")
        return str(moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment)
    return word if _WORD.search(word := folded(text)) else text


def alike(texts: Collection[str], key: Callable[[str], str]) -> list[list[str]]:
    """The groups of several texts that have one key."""
    if len(set(map(key, texts))) == len(texts):
        return []
    groups = defaultdict(list)
    for text in texts:
        groups[key(text)].append(text)
    return [group for group in groups.values() if len(group) > 1]


def slips(group: list[str], counts: Mapping[str, int]) -> list[str]:
    """Of spellings that differ in case, all but the commonest, if it is a word and they are all rare."""
    usual, *others = sorted(group, key=lambda text: -counts[text])
    is_one = len(set(map(meaning, group))) == 1 and _WORD.search(folded(usual))
    return others if is_one and _RARE * counts[others[0]] <= counts[usual] else []


def without_added_zeros(texts: list[str]) -> list[str] | None:
    """The texts with 7.0 as 7, if some whole number is written in both ways, and none in a third."""
    floats = {text for text in texts if text.endswith(".0") and text[:-2].isdecimal()}
    if not floats or {text[:-2] for text in floats}.isdisjoint(texts):
        return None
    whole = list(dict.fromkeys(text[:-2] if text in floats else text for text in texts))
    return None if alike(list(filter(is_number, whole)), meaning) else whole


def spelling_notes(columns: Mapping[str, Collection[str]]) -> list[str]:
    """Notes on values that may be one value spelled in two ways. `columns` has them by a prefix."""
    differences: list[tuple[str, str, Callable[[str], str]]] = [
        ("case", " (--fold-case merges them)", folded),
        ("a full stop at the end", "", lambda text: text.rstrip(".")),
        ("a .0 at the end", " (pandas adds it where there are gaps)", lambda text: text.removesuffix(".0")),
    ]
    notes = []
    for difference, remedy, key in differences:
        if clashes := [
            name + "/".join(group) for name, texts in columns.items() for group in alike(texts, key)
        ]:
            notes.append(
                f"values that differ only in {difference} stay distinct: {listed(clashes, 3)}{remedy}"
            )
    return notes
