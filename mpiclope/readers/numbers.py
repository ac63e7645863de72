"""Numbers in columns of text, and their quantile bins."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa

from mpiclope.errors import InputError
from mpiclope.readers.arrays import to_arrow, to_numpy
from mpiclope.readers.columns import Column, as_text, shown
from mpiclope.readers.options import NO_OPTIONS, ReadOptions

_GAPS = "[ '\u00a0\u202f]"
_SIGNS = "[$€£¥%]"


def _pattern(decimal: str) -> str:
    """A number as people write it: perhaps with thousands marks, a currency or a percent sign."""
    thousands = f"(?:[{',' if decimal == '.' else '.'}]|{_GAPS})"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{thousands}\d{{3}})+)"
    digits = rf"(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"
    return f"^[-+\u2212]?(?:{_SIGNS}{_GAPS}?)?{digits}(?:{_GAPS}?{_SIGNS})?$"


_NUMBER = re.compile(f"{_pattern('.')}|{_pattern(',')}", re.ASCII)


def is_number(text: str) -> bool:
    return bool(_NUMBER.match(text))


def value_numbers(column: Column, decimal: str | None) -> np.ndarray:
    """Each of the column's values as a float64, and NaN where it is not a number.

    With no `decimal`, the mark is the one that makes more of the values numbers.
    """
    if not column.is_text:
        return to_numpy(column.values).astype(np.float64, copy=False)
    import pyarrow.compute as pc

    texts = pc.utf8_trim_whitespace(column.values)
    if decimal != ",":
        # Most columns are plain numbers, or those and a few blanks or words.
        plain = np.ones(len(texts), bool)
        for _ in range(2):
            try:
                return _placed(texts if plain.all() else texts.take(to_arrow(np.flatnonzero(plain))), plain)
            except pa.ArrowInvalid:
                plain = _has_digit_at_an_end(texts)
    marks = [decimal] if decimal else [".", ","]
    matches = [to_numpy(pc.match_substring_regex(texts, _pattern(mark))) for mark in marks]
    mark, matched = max(zip(marks, matches, strict=True), key=lambda reading: reading[1].sum())
    digits = pc.replace_substring(texts.take(to_arrow(np.flatnonzero(matched))), "\u2212", "-")
    digits = pc.replace_substring_regex(digits, f"[^-0-9eE{mark}]", "")
    return _placed(pc.replace_substring(digits, mark, "."), matched)


def _has_digit_at_an_end(texts: pa.Array) -> np.ndarray:
    offsets = np.frombuffer(texts.buffers()[1], np.int64, len(texts) + 1, 8 * texts.offset)
    data = np.frombuffer(texts.buffers()[2], np.uint8)
    if not len(data):
        return np.zeros(len(texts), bool)
    first, last = data.take(offsets[:-1], mode="clip"), data.take(offsets[1:] - 1, mode="clip")
    return (offsets[1:] > offsets[:-1]) & (
        (first - ord("0") < 10) | (last - ord("0") < 10) | (last == ord("%"))
    )


def _placed(texts: pa.Array, where: np.ndarray) -> np.ndarray:
    numbers = np.full(len(where), np.nan)
    numbers[where] = to_numpy(texts.cast(pa.float64()))
    return numbers


def cell_numbers(column: Column, options: ReadOptions = NO_OPTIONS) -> np.ndarray:
    """Each row's number, and NaN where it is missing. Text is refused."""
    numbers = value_numbers(column, options.decimal)
    for code in np.flatnonzero(np.isnan(numbers)):
        text = as_text(column.values[code].as_py())
        if text not in options.markers and text.lower() != "nan":
            row = np.argmax(column.codes == code) + 1
            raise InputError(f"row {row:,}, column {shown(column.name)}: {shown(text)!r} is not a number")
    return column.spread(numbers, np.nan)


def quantile_edges(numbers: np.ndarray, bins: int) -> tuple[float, ...]:
    """Upper ends, each a number that occurs, of at most `bins` bins that are about equally full."""
    ordered = np.sort(numbers[np.isfinite(numbers)])
    below_top = np.searchsorted(ordered, ordered[-1]) if len(ordered) else 0
    if not below_top:
        return ()
    places = -(-np.arange(1, bins) * len(ordered) // bins) - 1
    return tuple(np.unique(ordered[np.minimum(places, below_top - 1)]).tolist())


def bin_names(edges: Sequence[float]) -> list[str]:
    """Intervals, in as few digits as tell the edges apart."""
    for digits in (6, 9, 12, 17):
        ends = [as_text(edge) if edge.is_integer() else f"{edge:.{digits}g}" for edge in edges]
        if len(set(ends)) == len(ends):
            break
    return [
        f"({low}, {high}{')' if high == 'inf' else ']'}" for low, high in pairwise(["-inf", *ends, "inf"])
    ]
