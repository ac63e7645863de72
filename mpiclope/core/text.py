"""Makes users' text safe to show in a terminal, page, figure or spreadsheet: anyone may have written it."""

import html
import re
import unicodedata
from collections.abc import Sequence

# Controls, line breaks, changes of writing direction, and what UTF-8 or XML cannot hold.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_UNPRINTABLE_IN_LINES = re.compile(rf"{_UNPRINTABLE.pattern}(?<![\t\n])(?<!\r(?=\n))")
_PLAIN_BYTES = b"\t\n" + bytes(range(0x20, 0x7F))

# A spreadsheet would run a cell that matches FORMULA and not NUMBER. pyarrow's RE2 uses both patterns too.
FORMULA = r"^([ \n]*[=+\-@]|[\t\r])"
NUMBER = r"^[+\-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+\-]?[0-9]+)?$"
_FORMULA = re.compile(FORMULA)


def printable(text: str) -> str:
    """For a terminal: one line, with each control character spelled out as Python would."""
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def printable_lines(lines: bytes) -> bytes:
    """`printable` for UTF-8 text that keeps its tabs and its ends of lines."""
    if not lines.translate(None, _PLAIN_BYTES):
        return lines
    text = lines.decode(errors="backslashreplace")
    return _UNPRINTABLE_IN_LINES.sub(lambda found: printable(found[0]), text).encode()


def for_html(text: str) -> str:
    """For an element's content or a quoted attribute."""
    return html.escape(printable(text))


def for_figure(text: str, most: int = 32) -> str:
    """For a matplotlib label, where a pair of dollar signs would start a formula."""
    return shorten(printable(text), most).replace("$", r"\$")


def for_spreadsheet(text: str) -> str:
    """For a CSV cell. An apostrophe goes before anything that a spreadsheet would run."""
    return f"'{text}" if _FORMULA.match(text) and not re.fullmatch(NUMBER, text) else text


def shorten(text: str, most: int) -> str:
    """Cuts from the middle, since `column=value` names differ at both ends."""
    if len(text) <= most:
        return text
    head = most // 2
    return f"{text[:head]}…{text[len(text) - (most - head - 1) :]}"


def display_width(text: str) -> int:
    """The terminal columns that printable text fills."""
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))


def shown(text: str) -> str:
    """Users' text for a message: short, on one line, and harmless to a terminal."""
    return printable(shorten(text, 40))


def listed(texts: Sequence[str], most: int = 6) -> str:
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(map(shown, texts[:most])) + more


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def amount(number: float) -> str:
    """To four digits, or in whole numbers from there up. A count gets no decimals."""
    return f"{number:,.0f}" if 999.95 <= abs(number) < 1e15 else f"{number:.4g}"
