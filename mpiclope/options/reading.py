"""What a user can say about an input, checked once for the command and the estimator."""

from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from numbers import Integral

from mpiclope.core.errors import InputError

FORMATS = ("table", "baskets", "long")
MISSING_RULES = ("skip", "item")
# Each of these names columns, and gives them the role of the same name.
ASIDE_OPTIONS = ("truth", "ignore", "id", "row_weights", "profile", "profile_sum", "item_name")
COLUMN_OPTIONS = ("basket", "item", *ASIDE_OPTIONS, "category", "numeric", "multi")
_REPEATABLE = ("basket", "ignore", "id", "category", "numeric", "multi", "profile", "profile_sum")
DEFAULT_MARKERS = ("?",)
DEFAULT_BINS = 5  # this changes labels; it is a judgement, with no recorded tuning
MAX_BINS = 1000
_SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


@dataclass(frozen=True)
class ReadOptions:
    """None leaves a choice to the data or the default. A column is a name, or a number from 1."""

    format: str | None = None
    header: bool | None = None
    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    truth: str | None = None
    ignore: tuple[str, ...] = ()
    id: tuple[str, ...] = ()
    category: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    bins: int | None = None  # 0 cuts no column into bins
    basket: tuple[str, ...] = ()  # together, these columns are the key
    item: str | None = None
    split: str | None = None  # the mark between the items within a cell
    missing: str | None = None
    missing_values: tuple[str, ...] | None = None  # an empty cell is always missing
    fold_case: bool | None = None
    row_weights: str | None = None
    profile: tuple[str, ...] = ()
    profile_sum: tuple[str, ...] = ()  # long format: profiled by the sum over a basket's rows
    item_name: str | None = None  # long format: the column that describes the item
    multi: tuple[str, ...] = ()  # columns of a table whose cells list several values
    skip_rows: int | None = None
    header_rows: int | None = None

    def __post_init__(self) -> None:
        settle = partial(object.__setattr__, self)
        for name in ("sheet", "truth", "item", "row_weights", "item_name"):
            if getattr(self, name) is not None:
                settle(name, str(getattr(self, name)))
        for name in (*_REPEATABLE, "missing_values"):
            given = getattr(self, name)
            if given is not None or name != "missing_values":
                several = () if given is None else [given] if isinstance(given, str | Integral) else given
                settle(name, tuple(map(str, several)))
        for name in ("separator", "split"):
            if (mark := getattr(self, name)) is not None:
                settle(name, _SEPARATOR_WORDS.get(str(mark).lower(), str(mark)))
        if self.format is None and (self.basket or self.item or self.split or self.multi):
            settle("format", "long" if self.basket or self.item else "table" if self.multi else "baskets")
        self._check()

    def _check(self) -> None:
        for name, allowed in (("format", FORMATS), ("missing", MISSING_RULES), ("decimal", (".", ","))):
            if getattr(self, name) not in (None, *allowed):
                choices = " or ".join(map(repr, allowed))
                raise InputError(f"{name} must be {choices}, not {getattr(self, name)!r}")
        if (self.basket or self.item) and self.format != "long":
            raise InputError(f"--basket and --item are for the long format, not for {self.format}")
        if bool(self.basket) != (self.item is not None):
            raise InputError("--basket and --item go together: give both")
        if (self.profile_sum or self.item_name) and not self.basket:
            raise InputError(
                "--profile-sum and --item-name are for the long format: give --basket and --item"
            )
        if self.split == "" or (self.split and self.format == "table" and not self.multi):
            raise InputError("--split needs a mark, and makes baskets: in a table, give --multi COL too")
        if self.multi and self.format != "table":
            raise InputError("--multi is for a table: in baskets, --split cuts the cells")
        for name in ("skip_rows", "header_rows"):
            if (count := getattr(self, name)) is not None and not (isinstance(count, int) and count >= 0):
                raise InputError(f"{flag_of(name)} must be 0 or more, not {count!r}")
        if None not in (self.header, self.header_rows) and self.header != bool(self.header_rows):
            raise InputError(
                f"--header-rows {self.header_rows} contradicts --{'no-' * (not self.header)}header"
            )
        if self.bins not in (None, 0, *range(2, MAX_BINS + 1)):
            raise InputError(f"--bins must be 0 or from 2 to {MAX_BINS}, not {self.bins!r}")
        if self.bins == 0 and self.numeric:
            raise InputError("--numeric asks for bins, and --bins 0 for none")
        mark = self.separator
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise InputError(f"--separator must be one ASCII character, `tab` or `space`, not {mark!r}")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"--encoding {self.encoding} is not a known text encoding") from None

    @cached_property
    def markers(self) -> frozenset[str]:
        """The texts that mean a missing value."""
        given = DEFAULT_MARKERS if self.missing_values is None else self.missing_values
        return frozenset(["", *(marker.strip() for marker in given)])

    @property
    def columns(self) -> list[str]:
        """Every column that an option refers to."""
        return [column for option in COLUMN_OPTIONS for column in self.named_by(option)]

    def named_by(self, option: str) -> tuple[str, ...]:
        given = getattr(self, option)
        return (given,) if isinstance(given, str) else given or ()

    def given(self) -> dict[str, object]:
        """The options that are set."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if value != getattr(NO_OPTIONS, name)}

    def over(self, stored: "ReadOptions") -> "ReadOptions":
        """The stored options, overridden by those that are set here."""
        if self.format not in (None, "long"):
            stored = replace(stored, basket=(), item=None, profile_sum=(), item_name=None)
        return replace(stored, **self.given())  # type: ignore[arg-type]


NO_OPTIONS = ReadOptions()


def flag_of(option: str) -> str:
    """How the command spells a field of `ReadOptions`."""
    return "--missing-value" if option == "missing_values" else "--" + option.replace("_", "-")
