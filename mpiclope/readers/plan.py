"""Looks at a sample of any input, and decides what its rows and columns are."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from mpiclope.core.errors import InputError
from mpiclope.core.text import listed, shown
from mpiclope.data.codebook import ITEM_ROLES, Codebook, Field
from mpiclope.data.columns import Baskets, Column, Parsed, Table
from mpiclope.options.reading import DEFAULT_MARKERS, ReadOptions
from mpiclope.readers.baskets import long_to_baskets, split_cells, split_off_fields, table_to_baskets
from mpiclope.readers.dates import STYLES, date_style
from mpiclope.readers.guessing.basket_roles import basket_fields, column_roles
from mpiclope.readers.guessing.column_roles import guess_field
from mpiclope.readers.guessing.layout import typed_format
from mpiclope.readers.numbers import decimal_mark, is_number, sample_texts
from mpiclope.readers.roles import given_roles, stored_places
from mpiclope.readers.spellings import R_MISSING, R_NOTE, has_r_gaps


@dataclass(frozen=True)
class ReadingPlan:
    options: ReadOptions  # with the format
    fields: Sequence[Field]  # what becomes of each column; a new table's are decided once it has been read
    named: bool
    notes: list[str] = field(default_factory=list)
    private: frozenset[str] = frozenset()  # the identifiers that the user did not name
    places: Sequence[int | None] | None = None  # for a stored run's table, the input's column for each field
    awaited: Sequence[str] = ()  # clustered columns that the sample lacks, and later rows must bring

    def shaped(self, chunk: Parsed) -> Parsed:
        """A parsed chunk as a table with a column for each field, or as baskets of items."""
        if isinstance(chunk, Baskets):
            chunk = split_off_fields(chunk, self.fields)
        elif self.options.format != "table":
            to_baskets = long_to_baskets if self.options.format == "long" else table_to_baskets
            chunk = to_baskets(chunk, self.fields, self.options)
        elif self.places is not None:
            absent = Column.filled_with("", "", len(chunk))
            columns = (absent if at is None else chunk.columns[at] for at in self.places)
            return replace(
                chunk, columns=[replace(c, name=f.name) for c, f in zip(columns, self.fields, strict=True)]
            )
        if isinstance(chunk, Baskets) and self.options.split:
            pieces = split_cells(chunk.cells, self.options.split)
            return replace(chunk, starts=pieces.starts[chunk.starts], cells=pieces.cells)
        return chunk


def plan_reading(
    sample: Parsed, options: ReadOptions, known: Codebook | None, has_all_columns: bool = True
) -> ReadingPlan:
    """The format of text comes with its header. That of typed cells is guessed here, by the same rules."""
    notes: list[str] = []
    if isinstance(sample, Baskets):
        if options.format not in (None, "baskets"):
            raise InputError(
                f"a table needs rows of one length: lists of items cannot be read as {options.format}"
            )
        options = replace(options, format="baskets")
    elif options.format is None:
        options, notes = typed_format(sample, options)
    if isinstance(sample, Table) and options.format == "table":
        if has_all_columns:
            given_roles(sample.names, options)  # a wrong name is refused before the reading
        return (
            ReadingPlan(options, [], sample.named, notes)
            if known is None
            else _like_stored(sample, options, known)
        )
    if options.missing == "item" or options.numeric:
        raise InputError("--missing item and --numeric are for tables, and this input is baskets")
    if isinstance(sample, Table) and options.format == "long":
        return _long(sample, options, known)
    fields, guesses = basket_fields(sample, options, known)
    named = sample.named if isinstance(sample, Table) else sample.beside.named or bool(sample.header)
    return ReadingPlan(options, fields, named, notes + guesses, unnamed_identifiers(fields, options))


def unnamed_identifiers(fields: Sequence[Field], options: ReadOptions) -> frozenset[str]:
    given = given_roles([field.name for field in fields], replace(options, category=()))
    return frozenset(f.name for at, f in enumerate(fields) if f.role in ("id", "basket") and at not in given)


def _long(sample: Table, options: ReadOptions, known: Codebook | None) -> ReadingPlan:
    if not options.basket and len(sample.columns) != 2:
        raise InputError("the long format needs --basket COL and --item COL")
    chosen = options if options.basket else replace(options, basket=(sample.names[0],), item=sample.names[1])
    roles, fields = column_roles(sample, chosen, known), []
    for at, column in enumerate(sample.columns):
        mark = decimal_mark(column, options) if roles.get(at) == "profile_sum" else "."
        fields.append(Field(column.name, roles.get(at, "ignore"), notation=mark))
    keys, (item,) = ([field.name for field in fields if field.role == role] for role in ("basket", "item"))
    notes, private = [f"baskets by {listed(keys)}, of {shown(item)}"], unnamed_identifiers(fields, options)
    if known is None and options.missing_values is None:
        texts = {at: sample_texts(sample.columns[at]) for at in roles if roles[at] != "ignore"}
        notes += [R_NOTE] * has_r_gaps(texts.values())
        # A key that is missing may first come below the sample, and would gather one huge basket.
        if notes[1:] or any(
            all(map(is_number, texts[at] - options.markers)) for at in texts if roles[at] == "basket"
        ):
            options = replace(options, missing_values=(*DEFAULT_MARKERS, R_MISSING))
    if sample.named:  # a later file may have its columns in another order
        options = replace(options, basket=tuple(keys), item=item)
    return ReadingPlan(options, fields, sample.named, notes, private)


def _like_stored(sample: Table, options: ReadOptions, known: Codebook) -> ReadingPlan:
    """The stored fields, and after them any class or identifier that only the new data has."""
    given, places, fields = (
        given_roles(sample.names, options),
        stored_places(sample, known),
        list(known.fields),
    )
    for number, (stored, at) in enumerate(zip(known.fields, places, strict=True)):
        if stored.role in ITEM_ROLES and given.get(at or 0) == "ignore" and at is not None:
            places[number] = None
        elif (
            at is None
            or (stored.role == "truth" and options.truth)
            or stored.role in ("profile", "row_weights")
        ):
            fields[number] = Field(stored.name, "ignore")
        elif stored.notation in STYLES:
            style = date_style(sample_texts(sample.columns[at]) - options.markers, stored.notation)
            fields[number] = stored._replace(notation=style if style in ("dmy", "mdy") else stored.notation)
        elif stored.role == "numeric":
            fields[number] = stored._replace(
                notation=decimal_mark(sample.columns[at], options, stored.notation)
            )
    guessed = []
    for at, column in enumerate(sample.columns):
        role = given.get(at)
        if role is None and at not in places:
            role = guess_field(
                column.deduplicated(), None, at == 0, len(column), replace(options, decimal=".")
            ).role
            guessed += [column.name] * (role == "id")
        if role in ("id", "truth"):
            fields = [
                Field(f.name, "ignore") if p == at and f.role not in ITEM_ROLES else f
                for f, p in zip(fields, places, strict=True)
            ]
            fields, places = [*fields, Field(column.name, role)], [*places, at]
    notes = [f"left out as an identifier: {listed(guessed)}"] * bool(guessed)
    return ReadingPlan(options, fields, sample.named, notes, places=places)
