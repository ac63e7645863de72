"""Inputs whose items have numbers already: files from `mpiclope encode`, which ranks read in slices."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.core.mpi import Ranks
from mpiclope.core.text import shown
from mpiclope.data.codebook import ITEM_ROLES, Codebook
from mpiclope.data.columns import plain
from mpiclope.data.dataset import Dataset
from mpiclope.data.packed import PackedTable, Packing
from mpiclope.data.transactions import Transactions
from mpiclope.options.reading import COLUMN_OPTIONS, ReadOptions, flag_of
from mpiclope.readers.opening import HDF5
from mpiclope.readers.packing import drop_unseen, pack_baskets
from mpiclope.readers.parallel.dealing import Chunked, row_ranges
from mpiclope.readers.paths import Files
from mpiclope.readers.roles import given_roles
from mpiclope.readers.streams import is_plain_file, naming, open_bytes
from mpiclope.readers.vocabulary import Vocabulary
from mpiclope.records.inputs import load_block, load_outline

SLICE_CELLS = 1 << 21


def is_encoded(files: Files) -> bool:
    name, size = files.sources[0]
    if files.sources[1:] or not size:  # looking at the start of a pipe would consume it
        return False
    with naming(name), ExitStack() as stack:
        return is_plain_file(stream := open_bytes(name, stack)) and stream.peek(4).startswith(HDF5)


def open_encoded(
    ranks: Ranks, files: Files, options: ReadOptions, known: Codebook | None, grow: bool
) -> Chunked[Dataset]:
    """Collective."""
    path = Path(files.names[0])
    empty, n_rows, n_cells = ranks.from_root(lambda: load_outline(path))
    ranks.together(lambda: _check_options(path, empty, options))
    renumber = ranks.together(lambda: renumbering(empty.codebook, known, grow))
    columns = renumber(empty).codebook.row_columns
    packing = None if columns is None else Packing(columns)

    def prepare(block: Dataset) -> Dataset:
        block = renumber(block)
        rows = block.transactions
        return replace(block, transactions=rows if packing is None else PackedTable.of(packing, rows[:]))

    step = max(SLICE_CELLS * n_rows // (n_cells + n_rows + 1), 1)
    pieces = row_ranges(n_rows, step, partial(load_block, path, empty))
    return Chunked(pieces, prepare, files.are_shared, prepare(empty))


def _check_options(path: Path, dataset: Dataset, options: ReadOptions) -> None:
    """The reading options may be repeated, but not changed."""
    stored = dataset.codebook
    if dataset.truth is not None and plain(options.truth or "") == plain(dataset.truth.name):
        options = replace(options, truth=None)
    roles = given_roles(stored.column_names, options) if stored.fields else {}
    differing: list[str] = [role for at, role in roles.items() if stored.fields[at].role != role]
    differing += [
        option
        for option, value in options.given().items()
        if value != getattr(stored.options, option) and not (roles and option in COLUMN_OPTIONS)
    ]
    if differing:
        raise InputError(f"{path} is already encoded: give {flag_of(differing[0])} to `mpiclope encode`")


def renumbering(own: Codebook, known: Codebook | None, grow: bool) -> Callable[[Dataset], Dataset]:
    """What converts rows that have their own item numbers to those of a stored codebook, if there is one."""
    if known is None:
        return lambda block: block
    if (own.item_columns is None) != (known.item_columns is None):
        raise InputError(f"the run was fitted on --format {known.options.format}, not {own.options.format}")
    are_ranges = isinstance(own.keys, range) and known.is_numbered
    if len(own) == len(known) and own.item_columns is None and (are_ranges or own.values == known.values):
        return lambda block: replace(
            block, codebook=known, unseen=None if grow else np.zeros(len(block), np.int32)
        )
    vocabulary, numbers = Vocabulary(known), np.full(len(own) + 1, -1, np.int32)
    columns = np.zeros(len(own), int) if own.item_columns is None else own.item_columns
    for mine, theirs in _paired_fields(own, known):
        members = np.flatnonzero(columns == mine)
        texts = [own.values[item] for item in members]
        vocabulary.add([text for text in texts if text or known.options.missing == "item"], theirs)
        numbers[members] = vocabulary.items(texts, theirs)[:-1]
    codebook = known
    if grow:
        grown = None if known.item_columns is None else np.array(vocabulary.columns, np.int32)
        codebook = replace(
            known,
            keys=vocabulary.values,
            item_columns=grown,
            matrix_width=known.matrix_width and own.matrix_width,
        )

    def renumber(block: Dataset) -> Dataset:
        rows = block.transactions[:]
        starts, items, _ = pack_baskets(rows.starts, rows.items, numbers)
        rows, unseen = drop_unseen(
            Transactions(starts, items, len(vocabulary.values), codebook.row_columns), len(codebook)
        )
        return replace(block, transactions=rows, codebook=codebook, unseen=None if grow else unseen)

    return renumber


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
