"""The first rows of a file, on which its separator, header and format are guessed."""

from collections import Counter
from collections.abc import Sequence

Cells = Sequence[str]  # one row
Rows = Sequence[Cells]

SNIFFED_ROWS = 1000
ENOUGH_ROWS = 20  # a judgement: in fewer rows, values that all differ or all repeat may be chance
# These often mean missing, but count as values unless --missing-value names them.
NULL_WORDS = frozenset(["NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None"])


def usual_width(rows: Rows) -> tuple[int, float]:
    """The most common number of fields, and the fraction of rows that have it."""
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda width: (widths[width], width))
    return width, widths[width] / len(rows)
