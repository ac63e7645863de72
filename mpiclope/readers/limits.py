"""Every limit on an input. Each is checked before the memory is taken, and docs/input.md lists them."""

from mpiclope.core.errors import InputError

MAX_FIELD = 1 << 20  # bytes of text
MAX_ROW = 8 << 20  # bytes of text
MAX_COLUMNS = 100_000
MAX_LATE_COLUMNS = 1000  # keys of JSON Lines that the sample lacks
MAX_ROWS = 1 << 30  # that a Parquet file may declare
MAX_SHEET_CELLS = 50_000_000  # from the first cell of a sheet to its last, empty ones too
MAX_GROWTH = 100  # the cells, or the bytes of a workbook, that one stored byte may stand for
ANY_GROWTH = 1 << 24  # up to so many, growth is not limited

LONG_FIELD = f"a field over the limit of {MAX_FIELD >> 20} MB, or a quote that is left open"
LONG_ROW = f"is over the limit of {MAX_ROW >> 20} MB, or leaves a quote open"


def check_limit(count: int, limit: int, things: str, advice: str = "") -> None:
    if count > limit:
        raise InputError(f"it has {count:,} {things}, and the limit is {limit:,}{advice}")


def check_growth(grown: int, stored: int, things: str, advice: str = "") -> None:
    """Refuses a small file that declares a great deal."""
    check_limit(grown, max(MAX_GROWTH * stored, ANY_GROWTH), f"{things} in {stored:,} stored bytes", advice)
