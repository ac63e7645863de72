"""Turns a parsed table or parsed baskets into a `Dataset`."""

from dataclasses import replace

import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.core.text import counted, listed, shown
from mpiclope.data.arrays import code_type, text_array
from mpiclope.data.codebook import ASIDE_ROLES, ITEM_ROLES, Codebook, Field, Role
from mpiclope.data.columns import Baskets, Column, Measure, Parsed, Table
from mpiclope.data.dataset import Dataset
from mpiclope.data.transactions import Transactions
from mpiclope.options.reading import ReadOptions, flag_of
from mpiclope.readers.baskets import long_to_baskets, split_cells, split_off_fields, table_to_baskets
from mpiclope.readers.guessing.basket_cells import YES, are_flags, refuse_lists
from mpiclope.readers.guessing.column_roles import choose_fields, is_measure
from mpiclope.readers.guessing.sample import ENOUGH_ROWS
from mpiclope.readers.numbers import bin_names, cell_numbers, decimal_mark, value_numbers, words_among
from mpiclope.readers.packing import drop_unseen, pack_baskets, pack_table
from mpiclope.readers.roles import given_roles, stored_columns
from mpiclope.readers.threads import in_threads
from mpiclope.readers.vocabulary import Vocabulary, carried, classes

_CHECKED_CELLS = 100_000
_MOST_BESIDE_LISTS = 3  # a judgement: among so few columns, one of lists is what the table is about


def with_stored(options: ReadOptions, known: Codebook | None) -> ReadOptions:
    """The options for reading more data like a stored run's. Any that would change its items is refused."""
    if known is None:
        return options
    stored = known.options
    # Columns get their roles from the stored fields, and each file shows its own header and separator.
    no_roles = replace(stored, **dict.fromkeys((*ASIDE_ROLES, "category", "numeric")))  # type: ignore[arg-type]
    merged = options.over(replace(no_roles, header=None, separator=None))
    if (merged.format == "table") != (stored.format == "table"):
        raise InputError(f"the run was fitted on --format {stored.format}, so it cannot take {merged.format}")
    fitted = replace(stored, missing=stored.missing or "skip")
    for name in options.given().keys() & {"category", "numeric", "bins", "missing", "fold_case"}:
        if getattr(options, name) != getattr(fitted, name):
            raise InputError(f"{flag_of(name)} cannot differ from what the run was fitted with")
    return merged


def to_dataset(parsed: Parsed, options: ReadOptions, known: Codebook | None, grow: bool) -> Dataset:
    """Numbers the items. `options.format` must be decided already."""
    if isinstance(parsed, Table) and options.format == "table":
        dataset = _from_table(parsed, options, known)
    else:
        dataset = _from_baskets(parsed, options, known)
    if empty := np.count_nonzero(dataset.transactions.lengths == 0):
        dataset.notes.append(f"{counted(int(empty), 'empty transaction')}, labelled -1")
    return dataset if known is None or grow else _only_known(dataset, known)


def renumbered(dataset: Dataset, known: Codebook, grow: bool) -> Dataset:
    """Converts a data set that has its own item numbers to those of a stored codebook."""
    own, rows = dataset.codebook, dataset.transactions
    if (own.item_columns is None) != (known.item_columns is None):
        raise InputError(f"the run was fitted on --format {known.options.format}, not {own.options.format}")
    are_ranges = isinstance(own.keys, range) and known.is_numbered
    if len(own) == len(known) and own.item_columns is None and (are_ranges or own.values == known.values):
        return replace(dataset, codebook=known, unseen=None if grow else np.zeros(len(rows), np.int32))
    vocabulary = Vocabulary(known.options, known)
    numbers = np.empty(len(own), np.int32)
    columns = np.zeros(len(own), int) if own.item_columns is None else own.item_columns
    for mine, theirs in _paired_fields(own, known):
        members = np.flatnonzero(columns == mine)
        cells = Column("", np.arange(len(members)), text_array([own.values[item] for item in members]))
        numbers[members] = vocabulary.items(cells, theirs, known.options.missing == "item")[:-1]
    starts, items, _ = pack_baskets(rows.starts, rows.items, np.append(numbers, -1))
    codebook = replace(_grown(known, vocabulary), matrix_width=known.matrix_width and own.matrix_width)
    transactions = Transactions(starts, items, len(codebook), codebook.item_columns)
    dataset = replace(dataset, transactions=transactions, codebook=codebook)
    return dataset if grow else _only_known(dataset, known)


def _paired_fields(own: Codebook, known: Codebook) -> list[tuple[int, int]]:
    if own.item_columns is None:
        return [(0, 0)]
    mine, theirs = (
        {field[:3]: at for at, field in enumerate(book.fields) if field.role in ITEM_ROLES}
        for book in (own, known)
    )
    if differing := mine.keys() ^ theirs.keys():
        name = shown(min(differing)[0])
        raise InputError(f"column {name} was not encoded as the run has it: give the original file")
    return [(at, theirs[field]) for field, at in mine.items()]


def _from_table(table: Table, options: ReadOptions, known: Codebook | None) -> Dataset:
    columns: list[Column | None]
    if known is None:
        (fields, notes), columns = choose_fields(table, options), list(table.columns)
        if sum(field.role in ITEM_ROLES for field in fields) <= _MOST_BESIDE_LISTS:
            given = given_roles(table.names, options)
            refuse_lists(column for at, column in enumerate(table.columns) if at not in given)
    else:
        fields, notes, columns = list(known.fields), [], stored_columns(table, known)
    vocabulary = Vocabulary(options, known)
    pairs = {at: (fields[at], column) for at, column in enumerate(columns) if column is not None}
    beside = [(field.role, column) for field, column in pairs.values()]
    used = [at for at in pairs if fields[at].role in ITEM_ROLES]
    codes, items = [], []
    prepared = in_threads(lambda at: _values(*pairs[at], options), used, len(table))
    for at, cells in zip(used, prepared, strict=True):
        codes.append(cells.codes)
        items.append(vocabulary.items(cells, at, options.missing == "item", fields[at].role == "numeric"))
    item_columns = np.array(vocabulary.columns, np.int32)
    codebook = Codebook(options, vocabulary.values, item_columns, fields, table.named)
    transactions = Transactions(*pack_table(codes, items), len(codebook), item_columns)
    if known is None:
        notes += _flag_notes(transactions, codebook)
    else:
        _check_positions(table, transactions, known)
        codebook, beside = _grown(known, vocabulary), _with_asked_roles(beside, table, options)
    notes = [*table.notes, *notes, *_word_notes(codebook), *vocabulary.notes(codebook.column_names)]
    return _with_numbers(Dataset(transactions, codebook, *carried(beside, options), notes), beside, known)


def _check_positions(table: Table, transactions: Transactions, known: Codebook) -> None:
    """Without names, which column is absent was guessed. A wrong guess makes most values look new."""
    is_guess = not (table.named and known.named) and len(table.columns) < len(known.fields)
    cells = transactions.items[:_CHECKED_CELLS]
    if is_guess and len(table) >= ENOUGH_ROWS and 2 * np.count_nonzero(cells >= len(known)) > len(cells):
        raise InputError(
            f"the input has {len(table.columns)} of the run's {len(known.fields)} columns, and most of its "
            "values are new to theirs: a column that was clustered seems to be absent"
        )


def _flag_notes(transactions: Transactions, codebook: Codebook) -> list[str]:
    """Warns of a table of mostly `no`, whose rows would be clustered by what they lack."""
    if not are_flags(set(codebook.values)):
        return []
    is_yes = np.array([value.lower() in YES for value in codebook.values])
    note = "most cells say no, and each no is an item (--format baskets keeps only the yeses)"
    return [note] if is_yes[transactions.items[:_CHECKED_CELLS]].mean() < 0.2 else []


def _word_notes(codebook: Codebook) -> list[str]:
    """Names the values of numeric columns that are not numbers. They may mean missing, or be typos."""
    bins = {at: {"", *bin_names(f.edges)} for at, f in enumerate(codebook.fields) if f.role == "numeric"}
    if not bins or codebook.item_columns is None:
        return []
    items = zip(codebook.item_columns.tolist(), codebook.values, codebook.item_names, strict=True)
    words = [name for at, value, name in items if at in bins and value not in bins[at]]
    return [f"not numbers, so kept as values: {listed(words)} (--missing-value TEXT drops one)"] * bool(words)


def _with_asked_roles(
    stored: list[tuple[Role, Column]], table: Table, options: ReadOptions
) -> list[tuple[Role, Column]]:
    """New data may have a class or an identifier that the fitted data lacked."""
    asked = {table.names[at]: role for at, role in given_roles(table.names, options).items()}
    for role, column in stored:
        if role in ITEM_ROLES and asked.get(column.name) == "ignore":
            raise InputError(f"column {shown(column.name)} cannot be ignored: the run was fitted on it")
    kept = [(role, column) for role, column in stored if column.name not in asked]
    return [(role, table.columns[table.names.index(name)]) for name, role in asked.items()] + kept


def _values(field: Field, column: Column, options: ReadOptions) -> Column:
    """The column with each number replaced by the name of its bin, if it is numeric. Words stay values."""
    if field.role != "numeric":
        return column.deduplicated()
    numbers = value_numbers(column, decimal_mark(column, options, field.decimal), options)
    words = words_among(column, numbers)
    texts = [*bin_names(field.edges), *(words.texts() if column.is_text else [""] * len(words.values))]
    by_value = np.zeros(len(numbers), code_type(len(texts)))
    for edge in field.edges:
        by_value += numbers > edge
    by_value[np.isnan(numbers)] = words.codes.astype(by_value.dtype) + len(field.edges) + 1
    return Column(column.name, column.spread(by_value, -1), text_array(texts)).pruned()


def _from_baskets(parsed: Parsed, options: ReadOptions, known: Codebook | None) -> Dataset:
    if options.missing == "item" or options.numeric:
        raise InputError("--missing item and --numeric are for tables, and this input is baskets")
    if isinstance(parsed, Baskets):
        baskets, fields = split_off_fields(parsed, options, known)
    elif options.format == "long":
        baskets, fields = long_to_baskets(parsed, options, known)
        if parsed.named:  # a later file may have its columns in another order
            names = {field.role: field.name for field in fields}
            options = replace(options, basket=names["basket"], item=names["item"])
    else:
        baskets, fields = table_to_baskets(parsed, options, known)
    if options.split:
        baskets = split_cells(baskets, options.split)
    elif known is None and not options.category and len(baskets.cells) == len(baskets):
        refuse_lists([baskets.cells])
    vocabulary, cells = Vocabulary(options, known), baskets.cells.deduplicated()
    starts, items, repeats = pack_baskets(baskets.starts, cells.codes, vocabulary.items(cells))
    named = parsed.named if isinstance(parsed, Table) else parsed.beside.named or bool(parsed.header)
    own = Codebook(options, vocabulary.values, None, fields, named)
    codebook = own if known is None else _grown(known, vocabulary)
    notes = [*baskets.notes, *vocabulary.notes([])]
    if repeats:
        notes.append(f"{counted(repeats, 'repeated item')} counted once")
    roles = {field.name: field.role for field in fields}
    beside = [(roles[column.name], column) for column in baskets.beside.columns]
    if isinstance(parsed, Table) and options.item_name and known is None:
        by_role = {field.role: column for field, column in zip(fields, parsed.columns, strict=True)}
        codebook = replace(
            codebook, descriptions=_descriptions(by_role["item"], by_role["item_name"], codebook)
        )
    dataset = Dataset(Transactions(starts, items, len(codebook)), codebook, *carried(beside, options), notes)
    return _with_numbers(dataset, beside, known)


def _descriptions(items: Column, names: Column, codebook: Codebook) -> list[str]:
    """The first one that each item has."""
    items, names = (classes(column, codebook.options) for column in (items, names))
    rows = np.flatnonzero((items.codes >= 0) & (names.codes >= 0))
    rows = rows[np.unique(items.codes[rows], return_index=True)[1]]
    found = dict(zip(*(column.take(rows).cells().to_pylist() for column in (items, names)), strict=True))
    return [found.get(value, "") for value in codebook.values]


def _with_numbers(dataset: Dataset, beside: list[tuple[Role, Column]], known: Codebook | None) -> Dataset:
    """With the weights and the profiles, which new data for a stored run does not need."""
    options, weights, profiles = dataset.codebook.options, None, list[Column | Measure]()
    for role, column in beside if known is None else ():
        if role == "row_weights":
            weights = cell_numbers(column, options)
            for row in np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))[:1]:
                raise InputError(f"row {row + 1:,}, column {shown(column.name)}: a weight must be 0 or more")
        elif role == "profile_sum" or (role == "profile" and is_measure(column, options)):
            numbers = value_numbers(column, decimal_mark(column, options), options)
            profiles.append(Measure(column.name, column.spread(numbers, np.nan)))
        elif role == "profile":
            profiles.append(classes(column, options))
    return replace(dataset, row_weights=weights, profiles=profiles)


def _grown(known: Codebook, vocabulary: Vocabulary) -> Codebook:
    columns = None if known.item_columns is None else np.array(vocabulary.columns, np.int32)
    return replace(known, keys=vocabulary.values, item_columns=columns)


def _only_known(dataset: Dataset, known: Codebook) -> Dataset:
    transactions, unseen = drop_unseen(dataset.transactions, len(known))
    return replace(dataset, transactions=transactions, codebook=known, unseen=unseen)
