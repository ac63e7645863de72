"""One table, as terminal lines, HTML or CSV."""

import csv
import math
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mpiclope.core.text import amount, display_width, for_html, for_spreadsheet, printable

_WHOLE, _NUMBER = (int, np.integer), (int, float, np.number)


def cell_text(value: Any, spec: str = "") -> str:
    """A value as people read it. `spec` is a format such as ".1%", and applies only to numbers."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, _WHOLE):
        return format(value, spec or ",")
    if not isinstance(value, _NUMBER):
        return "" if value is None else str(value)
    usual = ",.0f" if 1e3 <= math.fabs(value) < 1e15 else ".3g"
    return "" if math.isnan(value) else format(value, spec or usual)


def percent(share: float) -> str:
    """Never rounds a share to 0% or 100% unless it is exactly that."""
    if 0.995 <= share < 1:
        return ">99%"
    if 0 < share < 0.001:
        return "<0.1%"
    return f"{share:.1%}" if 0 < share < 0.0995 else f"{share:.0%}"


def measure(number: float) -> str:
    """`amount` with its trailing zeros, so that the figures of a column look equally precise."""
    return f"{number:#.4g}" if 0.001 <= abs(number) < 999.95 else amount(number)


def fine_percent(share: float) -> str:
    return f"{share:.1%}" if 0.001 <= share < 0.9995 else percent(share)


def times(ratio: float) -> str:
    return f"{ratio:.1f}" if ratio < 99.95 else f"{ratio:,.0f}"


class ReportTable:
    """Cells are text, numbers, or None for a blank. `formats` go by column name or position.

    Columns of numbers are aligned on the right, as are the `figures`: columns of numbers already in words.
    """

    def __init__(
        self,
        header: Sequence[str],
        rows: Iterable[Sequence[Any]],
        formats: Mapping[Any, str] | None = None,
        figures: Container[int] = (),
    ) -> None:
        self.header = list(header)
        self.rows = list(rows)
        specs = formats or {}
        self._specs = [specs.get(name, specs.get(column, "")) for column, name in enumerate(self.header)]
        self._numeric = [
            column in figures or any(isinstance(row[column], _NUMBER) for row in self.rows)
            for column in range(len(self.header))
        ]

    @classmethod
    def of_columns(
        cls, columns: Mapping[str, Any], formats: Mapping[Any, str] | None = None
    ) -> "ReportTable":
        """From sequences or arrays of one length."""
        cells = (column.tolist() if hasattr(column, "tolist") else column for column in columns.values())
        return cls(list(columns), zip(*cells, strict=True), formats)

    def lines(self) -> Iterator[str]:
        columns = []
        for cells, numeric in zip(zip(self.header, *self._texts(), strict=True), self._numeric, strict=True):
            texts = list(map(printable, cells))
            widths = list(map(display_width, texts))
            pad, widest = str.rjust if numeric else str.ljust, max(widths)
            columns.append([pad(text, widest + len(text) - n) for text, n in zip(texts, widths, strict=True)])
        return ("  ".join(row).rstrip() for row in zip(*columns, strict=True))

    def html(self, most: int | None = None) -> str:
        def markup(tag: str, row: Sequence[str]) -> str:
            opening = [f'<{tag} class="number">' if numeric else f"<{tag}>" for numeric in self._numeric]
            cells = (f"{start}{for_html(text)}</{tag}>" for start, text in zip(opening, row, strict=True))
            return f"<tr>{''.join(cells)}</tr>\n"

        body = "".join(markup("td", row) for row in self._texts(most))
        return f"<table>\n<thead>{markup('th', self.header)}</thead>\n<tbody>\n{body}</tbody>\n</table>"

    def write_csv(self, path: Path) -> None:
        """Every row, with numbers at full precision."""
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(
                [for_spreadsheet(cell) if isinstance(cell, str) else cell for cell in row]
                for row in (self.header, *self.rows)
            )

    def _texts(self, most: int | None = None) -> list[list[str]]:
        return [list(map(cell_text, row, self._specs)) for row in self.rows[:most]]
