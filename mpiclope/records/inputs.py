"""How files hold the description of an input, and the file of a whole encoded input."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pyarrow as pa

from mpiclope.core.files import create_hdf5
from mpiclope.core.mpi import Ranks
from mpiclope.data.arrays import code_type, text_array
from mpiclope.data.codebook import Codebook, Field
from mpiclope.data.columns import Column, Measure
from mpiclope.data.dataset import Dataset, InputDescription, Source
from mpiclope.data.labelled import Compared, LabelledRows, beside
from mpiclope.data.rows import JobRows
from mpiclope.data.transactions import Transactions
from mpiclope.options.reading import NO_OPTIONS, ReadOptions
from mpiclope.records.hdf5 import Keys, append, open_record
from mpiclope.records.soundness import are_within, check_codebook, require

SOURCE = Keys(Source, "name size")
_FIELD = Keys(Field, "name role edges decimal:notation like_items span")
_READ_OPTIONS = Keys(
    ReadOptions,
    "format header separator encoding sheet decimal truth ignore id category numeric bins "
    "basket item split missing missing_values fold_case row_weights profile profile_sum item_name "
    "multi skip_rows header_rows",
)
_ENCODE_AGAIN = "encode its input again"
_ALL = slice(None)
_TEXTS_AT_ONCE = 1 << 16  # h5py needs them as Python objects, which are large


def save_dataset(path: Path, dataset: Dataset, ranks: Ranks | None = None) -> None:
    """Collective if `ranks` are given, each of which then passes its own rows."""
    ranks = ranks or Ranks()
    rows = JobRows.of(ranks, dataset.transactions)
    narrow, n_cells = np.min_scalar_type(rows.own.n_items), rows.n_cells

    def own_parts() -> Iterator[tuple[Any, ...]]:
        for block in rows.slices(rows.block_rows):
            own = rows.own[block]
            yield own.starts[1:], own.items.astype(narrow), *beside(dataset.description, block)

    def write(parts: Iterator[Any]) -> None:
        with create_hdf5(path, "dataset") as file:
            starts = file.create_dataset("starts", len(rows) + 1, np.int64)
            items = file.create_dataset("items", n_cells, narrow)
            sources = list(map(SOURCE.list_of, dataset.sources))
            file["origin"] = json.dumps({"notes": dataset.notes, "sources": sources})
            save_input(file, "codebook", dataset.description)
            row = cell = 0
            for ends, cells, identifiers, compared in parts:
                starts[row + 1 : (row := row + len(ends)) + 1] = cell + ends
                items[cell : (cell := cell + len(cells))] = cells
                append_beside(file, identifiers, compared)

    ranks.stream_to_root(own_parts(), write)


def load_outline(path: Path) -> tuple[Dataset, int, int]:
    """An encoded input without its rows, how many those are, and how many items they hold."""
    with open_record(path, "dataset") as file:
        origin, n_rows, n_cells = json.loads(file["origin"][()]), len(file["starts"]) - 1, len(file["items"])
        about = load_input(file, "codebook", origin["notes"], origin["sources"], rows=False)
        if file["starts"][0] != 0 or file["starts"][n_rows] != n_cells:
            raise ValueError(_ENCODE_AGAIN)
        none, codebook = slice(0), about.codebook
        empty = Dataset(
            Transactions(np.zeros(1, np.int64), np.empty(0, np.int32), len(codebook), codebook.row_columns),
            codebook,
            _load_column(file["truth"], none) if "truth" in file else None,
            [_load_cells(group, none, n_rows) for group in _numbered(file, "identifiers")],
            about.notes,
            about.sources,
            row_weights=np.empty(0) if "row_weights" in file else None,
            profiles=[_load_profile(group, none) for group in _numbered(file, "profiles")],
        )
    return empty, n_rows, n_cells


def load_block(path: Path, empty: Dataset, rows: slice) -> Dataset:
    """Consecutive rows of the encoded input whose outline is `empty`."""

    def with_cells(column: Any, group: h5py.Group) -> Any:
        if isinstance(column, Measure):
            return _load_profile(group, rows)
        codes = group["codes"][rows]
        require(
            len(codes) == len(own) and are_within(codes, -1, len(column.values)), f"codes in {group.name}"
        )
        return replace(column, codes=codes)

    with open_record(path, "dataset") as file:
        starts = file["starts"][rows.start : rows.stop + 1].astype(np.int64)
        items = file["items"][max(starts[0], 0) : max(starts[-1], 0)].astype(np.int32)
        own = replace(empty.transactions[:0], starts=starts - starts[0], items=items)
        if not _is_sound(own):
            raise ValueError(_ENCODE_AGAIN)
        return replace(
            empty,
            transactions=own,
            truth=None if empty.truth is None else with_cells(empty.truth, file["truth"]),
            identifiers=[
                _load_cells(group, rows, len(file["starts"]) - 1) for group in _numbered(file, "identifiers")
            ],
            row_weights=None if empty.row_weights is None else file["row_weights"][rows],
            profiles=list(map(with_cells, empty.profiles, _numbered(file, "profiles"))),
        )


def _is_sound(rows: Transactions) -> bool:
    """Kernels do not check bounds, so a wrong number would crash them."""
    if rows.starts[-1] != len(rows.items) or rows.lengths.min(initial=0) < 0:
        return False
    return not len(rows.items) or bool(rows.items.view(np.uint32).max() < rows.n_items)


def save_input(file: h5py.File, codebook_key: str, about: InputDescription) -> None:
    """What does not grow with the rows. Each kind of file keeps the notes and sources in its own place."""
    save_codebook(file.create_group(codebook_key), about.codebook)
    if about.truth is not None:
        _begin_column(file.create_group("truth"), about.truth)
    for number, profile in enumerate(about.profiles):
        _begin_column(file.create_group(f"profiles/{number}"), profile)
    for number, column in enumerate(_not_private(about.identifiers)):
        file.create_group(f"identifiers/{number}").attrs["name"] = _storable(column.name)


def append_beside(file: h5py.File, identifiers: Sequence[Column], compared: Compared) -> None:
    """After `save_input`, the columns that were left out, for the next block of rows."""
    if compared.classes is not None:
        _append_cells(file["truth"], compared.classes)
    for number, cells in enumerate(compared.profiles):
        _append_cells(file[f"profiles/{number}"], cells)
    if compared.row_weights is not None:
        append(file, "row_weights", compared.row_weights)
    for number, column in enumerate(_not_private(identifiers)):
        group = file[f"identifiers/{number}"]
        earlier = _append_texts(group, "values", _texts(column))
        append(group, "codes", np.where(column.codes < 0, -1, column.codes.astype(np.int32) + earlier))


def _not_private(identifiers: Sequence[Column]) -> list[Column]:
    return [column for column in identifiers if not column.private]


def save_rows(file: h5py.File, blocks: Iterable[LabelledRows]) -> None:
    """After `save_input`, all that a result keeps of each row."""
    for block in blocks:
        append(file, "labels", block.labels)
        append_beside(file, block.identifiers, block.compared or Compared())


def stored_rows(file: h5py.File) -> Iterator[LabelledRows]:
    """The labels and identifiers that `save_rows` wrote, a block at a time."""
    identifiers = _numbered(file, "identifiers")
    for block in _blocks(len(file["labels"]), _TEXTS_AT_ONCE):
        yield LabelledRows(
            file["labels"][block], [_load_cells(group, block, len(file["labels"])) for group in identifiers]
        )


def load_input(
    file: h5py.File,
    codebook_key: str,
    notes: list[str],
    sources: list,
    identifiers: bool = False,
    rows: bool = True,
) -> InputDescription:
    """Identifiers can take longer to read than all the rest, so they are left out unless asked for."""
    return InputDescription(
        load_codebook(file[codebook_key]),
        _load_column(file["truth"]) if rows and "truth" in file else None,
        list(map(_load_column, _numbered(file, "identifiers") if identifiers else ())),
        notes,
        [SOURCE.build(each) if isinstance(each, dict) else SOURCE.from_list(each) for each in sources],
        file["row_weights"][:] if rows and "row_weights" in file else None,
        list(map(_load_profile, _numbered(file, "profiles") if rows else ())),
    )


def save_codebook(group: h5py.Group, codebook: Codebook) -> None:
    options, unset = _READ_OPTIONS.of(codebook.options), _READ_OPTIONS.of(NO_OPTIONS)
    choices = {
        "options": {key: value for key, value in options.items() if value != unset[key]},
        "fields": list(map(_FIELD.list_of, codebook.fields)),
    }
    group["choices"] = json.dumps(choices | {"named": codebook.named, "matrix_width": codebook.matrix_width})
    _append_texts(group, "names", text_array(codebook.item_names))
    if codebook.descriptions:
        _append_texts(group, "descriptions", text_array(codebook.descriptions))
    if codebook.item_columns is not None:
        _append_texts(group, "values", text_array(codebook.values))
        group["columns"] = codebook.item_columns


def load_codebook(group: h5py.Group) -> Codebook:
    choices, is_table = json.loads(group["choices"][()]), "columns" in group
    codebook = Codebook(
        _READ_OPTIONS.build(choices["options"]),
        group["values" if is_table else "names"].asstr()[:].tolist(),
        group["columns"][:] if is_table else None,
        list(map(_load_field, choices["fields"])),
        choices["named"],
        choices["matrix_width"],
        group["descriptions"].asstr()[:].tolist() if "descriptions" in group else (),
    )
    check_codebook(codebook)
    return codebook


def _load_field(stored: list[Any]) -> Field:
    """An older file has a shorter list."""
    field = _FIELD.build(dict(zip(_FIELD.fields, stored, strict=False)))
    return field._replace(edges=tuple(field.edges), span=tuple(field.span))


def _texts(column: Column) -> pa.Array:
    return column.values if column.is_text else text_array(column.texts())


def _begin_column(group: h5py.Group, column: Column | Measure) -> None:
    """A measure, or a category whose values are the same for all blocks of rows."""
    group.attrs["name"] = _storable(column.name)
    if isinstance(column, Column):
        _append_texts(group, "values", _texts(column))


def _append_cells(group: h5py.Group, cells: np.ndarray) -> None:
    if "values" in group:
        append(group, "codes", cells, code_type(len(group["values"])))
    else:
        append(group, "numbers", cells)


def _numbered(file: h5py.File, key: str) -> list[h5py.Group]:
    return [file[f"{key}/{number}"] for number in range(len(file.get(key, ())))]


def _load_profile(group: h5py.Group, rows: slice = _ALL) -> Column | Measure:
    return (
        _load_column(group, rows)
        if "values" in group
        else Measure(group.attrs["name"], group["numbers"][rows])
    )


def _load_cells(group: h5py.Group, rows: slice, n_rows: int) -> Column:
    """Values are stored as they first appear, so those of neighbouring rows lie close together."""
    codes = group["codes"][rows].astype(np.int64)
    end = codes.max(initial=-1) + 1
    first = codes[codes >= 0].min(initial=end)
    if end > len(group["values"]) or len(group["codes"]) != n_rows:
        raise ValueError(f"{group.name} does not match the rows")
    values = text_array(group["values"].asstr()[first:end])
    return Column(group.attrs["name"], np.maximum(codes - first, -1), values, distinct=False)


def _load_column(group: h5py.Group, rows: slice = _ALL) -> Column:
    stored = group["values"].asstr()
    blocks = [text_array(stored[block]) for block in _blocks(len(stored), _TEXTS_AT_ONCE)]
    values = pa.concat_arrays(blocks or [text_array([])])
    require(are_within(codes := group["codes"][rows], -1, len(values)), f"codes in {group.name}")
    return Column(group.attrs["name"], codes, values, distinct=False)


def _append_texts(group: h5py.Group, key: str, texts: pa.Array) -> int:
    """Returns how many there were before."""
    blocks = _blocks(max(len(texts), 1), _TEXTS_AT_ONCE)
    objects = (np.array(list(map(_storable, texts[block].to_pylist())), object) for block in blocks)
    return min(append(group, key, block, h5py.string_dtype()) for block in objects)


def _storable(text: str) -> str:
    """HDF5 ends a text at NUL."""
    return text.replace("\0", "\\0")


def _blocks(length: int, step: int) -> list[slice]:
    return [slice(at, at + step) for at in range(0, length, step)]
