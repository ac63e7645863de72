"""Dates and times in columns of text, as seconds from 1970 in UTC, or from midnight."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import datetime

import numpy as np
import pyarrow as pa

from mpiclope.data.arrays import filled, to_numpy

STYLES = {"dmy": "dates, day first", "mdy": "dates, month first", "ymd": "dates", "time": "times of day"}
_MONTH = r"[A-Za-z]{3,9}\.?"
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?"
_DAY = (
    rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d"
    rf"|\d\d?[- ]?{_MONTH}[- ]?\d\d(?:\d\d)?|{_MONTH} \d\d?,? \d{{4}}"
    rf"|(?:19|20)\d\d[-/]\d\d|\d\d?/(?:19|20)\d\d|{_MONTH}[- ]\d{{4}}"  # a month stands for its first day
)
_CLOCK = (
    r"(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:\.\d+)?))? ?(?P<half>[AaPp][Mm])?"
    r" ?(?:Z|UTC|GMT)?(?:(?P<sign>[-+])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?)?"
)
_MOMENT = re.compile(
    rf"^\s*{_WEEKDAY}(?P<day>{_DAY})?(?:(?:^|T|,? ){_CLOCK})?\s*$", re.ASCII
)  # Arrow's RE2 uses it too
_PATTERNS = ("%Y %m %d", "%d %b %Y", "%d %b %y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_MONTHS = ("%Y %m", "%m %Y", "%b %Y", "%B %Y")
_BY_STYLE = {"dmy": ("%d %m %y", "%d %m %Y"), "mdy": ("%m %d %y", "%m %d %Y")}


def date_style(texts: Collection[str], before: str = "") -> str | None:
    """How nearly all of the texts give moments, if they do.

    Where `1/2/2020` could be either, it is the style used `before`, or else the one that keeps them closest.
    """
    matches = [found for text in texts if ":" in text or len(text) > 5 if (found := _MOMENT.match(text))]
    if len(matches) <= 0.9 * len(texts):
        return None
    days = {found["day"] for found in matches} - {None}
    if not days:
        return "time"
    read = {style: np.array([_midnight(day, style) for day in days]) for style in ("ymd", "dmy", "mdy")}
    read = {style: seconds[~np.isnan(seconds)] for style, seconds in read.items()}
    best = max(
        read,
        key=lambda style: (
            len(read[style]),
            style == before,
            -np.ptp(read[style]) if len(read[style]) else 0,
        ),
    )
    return best if len(read[best]) > 0.9 * len(days) else None


def _midnight(day: str, style: str) -> float:
    parts = " ".join(re.findall(r"\d+|[A-Za-z]+", day))
    for pattern in (*_BY_STYLE.get(style, ()), *_PATTERNS, *_MONTHS):
        with suppress(ValueError):
            return (datetime.strptime(parts, pattern) - datetime(1970, 1, 1)).total_seconds()
    return np.nan


def seconds_of(texts: pa.Array, style: str) -> np.ndarray:
    """NaN for a text that is no moment."""
    import pyarrow.compute as pc

    for kind in () if style == "time" else (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):  # most are all in the form of ISO 8601
            return to_numpy(texts.cast(kind).cast(pa.int64())) / 1e6
    found = pc.extract_regex(texts, _MOMENT.pattern)
    parts = dict(zip(_MOMENT.groupindex, found.flatten(), strict=True))

    def read(name: str, number: Callable[[str], float]) -> np.ndarray:
        encoded = parts[name].dictionary_encode()
        return np.array([*map(number, encoded.dictionary.to_pylist()), np.nan])[filled(encoded.indices, -1)]

    hour, minute, second, zone_hour, zone_minute = (
        read(name, lambda text: float(text or 0))
        for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    half = read("half", lambda text: 12 * (text.lower() == "pm") if text else -1)
    ahead = read("sign", lambda text: -1 if text == "-" else 1) * (60 * zone_hour + zone_minute)
    clock = 60 * (60 * np.where(half < 0, hour, hour % 12 + half) + minute - ahead) + second.round(6)
    if style == "time":
        return (
            clock
            + read("day", lambda text: np.nan if text else 0)
            + read("hour", lambda text: 0 if text else np.nan)
        )
    return clock + read("day", lambda text: _midnight(text, style))


def moment_texts(seconds: Collection[float], style: str) -> list[str]:
    """In the form of ISO 8601, and no longer than they need be."""
    texts = np.datetime_as_string(np.rint(np.array(seconds, float) * 1e6).astype("M8[us]"), "auto").tolist()
    return [text[11:] or "00:00" if style == "time" else text.replace("T", " ") for text in texts]
