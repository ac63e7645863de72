"""Numbers in columns of text, and the names of their bins."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from mpiclope.core.errors import InputError
from mpiclope.core.text import shown
from mpiclope.data.arrays import text_array, to_numpy
from mpiclope.data.columns import Column, as_text
from mpiclope.options.reading import NO_OPTIONS, ReadOptions
from mpiclope.readers.dates import STYLES, moment_texts, seconds_of

_GAPS = "[ '\u00a0\u202f]"
_MINUS = "[-+\u2212]?"
_USUAL_GAPS = ("", " ", "?", "-", ".", "NA", "N/A", "n/a", "NULL", "null", "None")
_SIGNS = "[$€£¥%]"


def _pattern(decimal: str) -> str:
    """A number as people write it: perhaps with thousands marks, a currency or a percent sign."""
    thousands = f"(?:[{',' if decimal == '.' else '.'}]|{_GAPS})"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{thousands}\d{{3}})+)"
    digits = rf"(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"
    return f"^(?:{_MINUS}{_SIGNS}|(?:{_SIGNS}{_GAPS}?)?{_MINUS}){digits}(?:{_GAPS}?{_SIGNS})?$"


_NUMBERS = {mark: re.compile(_pattern(mark), re.ASCII) for mark in ".,"}


def is_number(text: str) -> bool:
    return bool(_NUMBERS["."].match(text) or _NUMBERS[","].match(text))


def sample_texts(column: Column) -> set[str]:
    """Up to 200 values, from all through the column."""
    if len(column.values) >= 200:
        places = range(0, len(column.values), len(column.values) // 200 + 1)
        return {as_text(column.values[place].as_py()) for place in places}
    return set(column.texts())


def decimal_mark(column: Column, options: ReadOptions, before: str | None = None) -> str:
    """The mark that makes more values numbers. On a tie, as with `1,234`, it is the one used `before`."""
    if options.decimal or not column.is_text:
        return options.decimal or "."
    texts = sample_texts(column)
    points, commas = ({text for text in texts if _NUMBERS[mark].match(text)} for mark in ".,")
    if len(points) != len(commas):
        return "." if len(points) > len(commas) else ","
    marked = sorted(text for text in points if "." in text or "," in text)
    if not before and options.separator == ";" and 0 < len(marked) < len(points):
        raise InputError(
            f"in column {shown(column.name)}, {marked[0]} may be thousands or a fraction: "
            "give --decimal . or --decimal ,"
        )
    return before or "."


def value_numbers(column: Column, mark: str, options: ReadOptions) -> np.ndarray:
    """Each value as a float64, by a decimal mark or a style of dates. NaN is no number, or means missing."""
    if mark in STYLES:
        return seconds_of(column.values, mark) if column.is_text else np.full(len(column.values), np.nan)
    numbers = _parsed(column.values, mark) if column.is_text else np.asarray(to_numpy(column.values), float)
    codes = [float(marker) for marker in options.markers if re.fullmatch(r"-?\d+(\.\d+)?", marker)]
    return np.where(np.isin(numbers, codes), np.nan, numbers) if codes else numbers


def _parsed(texts: pa.Array, mark: str) -> np.ndarray:
    import pyarrow.compute as pc

    if mark == ".":  # most columns are plain numbers, or those and gaps
        with suppress(pa.ArrowInvalid):
            return to_numpy(texts.cast(pa.float64()))
        with suppress(pa.ArrowInvalid):
            return _floats(texts, pc.invert(pc.is_in(texts, text_array(_USUAL_GAPS))))
    texts = pc.utf8_trim_whitespace(texts)
    digits = pc.replace_substring_regex(pc.replace_substring(texts, "\u2212", "-"), f"[^-0-9eE{mark}]", "")
    return _floats(pc.replace_substring(digits, mark, "."), pc.match_substring_regex(texts, _pattern(mark)))


def _floats(texts: pa.Array, are_numbers: pa.Array) -> np.ndarray:
    numbers = np.full(len(texts), np.nan)
    numbers[to_numpy(are_numbers)] = to_numpy(texts.filter(are_numbers).cast(pa.float64()))
    return numbers


def cell_numbers(
    column: Column, options: ReadOptions = NO_OPTIONS, mark: str = "", first: int | None = 0
) -> np.ndarray:
    """Each row's number, and NaN where it is missing. Text is refused, with its row if `first` is known."""
    numbers = value_numbers(column, mark or decimal_mark(column, options), options)
    words = {text for text in words_among(column, numbers).texts() if text.lower() not in ("nan", "na")}
    if column.is_text and (words := words - options.markers):
        row, text = next(pair for pair in enumerate(column.cell_texts()) if pair[1] in words)
        place = "" if first is None else f"row {first + row + 1:,}, "
        raise InputError(f"{place}column {shown(column.name)}: '{shown(text)}' is not a number")
    return column.spread(numbers, np.nan)


def words_among(column: Column, numbers: np.ndarray) -> Column:
    """The column's values that `value_numbers` could not read, as a column with one cell for each."""
    return replace(column, codes=np.flatnonzero(np.isnan(numbers))).pruned().deduplicated()


def bin_names(edges: Sequence[float], notation: str = ".") -> list[str]:
    """Names like `(26, 33]`, with as few digits as tell the edges apart."""
    for digits in (6, 9, 12, 17):
        ends = [as_text(edge) if edge.is_integer() else f"{edge:.{digits}g}" for edge in edges]
        if len(set(ends)) == len(ends):
            break
    intervals = pairwise(["-inf", *(moment_texts(edges, notation) if notation in STYLES else ends), "inf"])
    return [f"({low}, {high}{')' if high == 'inf' else ']'}" for low, high in intervals]
