"""The first rows of a file, on which its separator, header and format are guessed."""

from collections import Counter
from collections.abc import Sequence

Cells = Sequence[str]

Sample = Sequence[Cells]

NULL_WORDS = frozenset(["NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None"])  # values, unless declared


def usual_width(rows: Sample) -> tuple[int, float]:
    """The most common number of fields, and the share of rows that have it."""
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda width: (widths[width], width))
    return width, widths[width] / len(rows)


SAMPLE_ROWS = 1000


ENOUGH_ROWS = 20  # in fewer, distinct values are no sign of an identifier
