"""How files hold the description of an input, and the file of a whole encoded input."""

import json
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa

from mpiclope.core.files import create_hdf5
from mpiclope.data.arrays import text_array
from mpiclope.data.codebook import Codebook, Field
from mpiclope.data.columns import Column
from mpiclope.data.dataset import Dataset, InputDescription, Source
from mpiclope.data.transactions import Transactions
from mpiclope.options.reading import NO_OPTIONS, ReadOptions
from mpiclope.records.hdf5 import Keys, open_record

SOURCE = Keys(Source, "name size")
_FIELD = Keys(Field, "name role edges decimal like_items")
_READ_OPTIONS = Keys(
    ReadOptions,
    "format header separator encoding sheet decimal truth ignore id category numeric bins "
    "basket item split missing missing_values fold_case",
)
_TEXTS_AT_ONCE = 1 << 16  # h5py needs them as Python objects, which are large
_ITEMS_AT_ONCE = 1 << 20  # NumPy converts their type faster than HDF5, and in blocks needs no second copy


def save_dataset(path: Path, dataset: Dataset) -> None:
    rows = dataset.transactions
    with create_hdf5(path, "dataset") as file:
        file["starts"] = rows.starts
        items = file.create_dataset("items", len(rows.items), np.min_scalar_type(rows.n_items))
        for block in _blocks(len(items), _ITEMS_AT_ONCE):
            items[block] = rows.items[block].astype(items.dtype)
        sources = list(map(SOURCE.list_of, dataset.sources))
        file["origin"] = json.dumps({"notes": dataset.notes, "sources": sources})
        save_input(file, "codebook", dataset.description)


def load_dataset(path: Path) -> Dataset:
    with open_record(path, "dataset") as file:
        origin = json.loads(file["origin"][()])
        about = load_input(file, "codebook", origin["notes"], origin["sources"], identifiers=True)
        starts, items = file["starts"][:], np.empty(len(file["items"]), np.int32)
        # Kernels do not check bounds, so a wrong number here would crash them.
        sound = starts[0] == 0 and starts[-1] == len(items) and (np.diff(starts) >= 0).all()
        for block in _blocks(len(items), _ITEMS_AT_ONCE):
            items[block] = stored = file["items"][block]
            sound = sound and stored.max() < len(about.codebook)
        if not sound:
            raise ValueError("encode its input again")
    return Dataset(
        Transactions(starts, items, len(about.codebook), about.codebook.item_columns), **vars(about)
    )


def save_input(file: h5py.File, codebook_key: str, about: InputDescription) -> None:
    """All but the notes and the sources, which each kind of file keeps in a place of its own."""
    save_codebook(file.create_group(codebook_key), about.codebook)
    if about.truth is not None:
        _save_column(file.create_group("truth"), about.truth)
    for number, column in enumerate(about.identifiers):
        _save_column(file.create_group(f"identifiers/{number}"), column)


def load_input(
    file: h5py.File, codebook_key: str, notes: list[str], sources: list, identifiers: bool = False
) -> InputDescription:
    """Identifiers can take longer to read than all the rest, so they are left out unless asked for."""
    n_identifiers = len(file.get("identifiers", ())) if identifiers else 0
    return InputDescription(
        load_codebook(file[codebook_key]),
        _load_column(file["truth"]) if "truth" in file else None,
        [_load_column(file[f"identifiers/{number}"]) for number in range(n_identifiers)],
        notes,
        [SOURCE.build(each) if isinstance(each, dict) else SOURCE.from_list(each) for each in sources],
    )


def save_codebook(group: h5py.Group, codebook: Codebook) -> None:
    options, unset = _READ_OPTIONS.of(codebook.options), _READ_OPTIONS.of(NO_OPTIONS)
    choices = {
        "options": {key: value for key, value in options.items() if value != unset[key]},
        "fields": list(map(_FIELD.list_of, codebook.fields)),
    }
    group["choices"] = json.dumps(choices | {"named": codebook.named, "matrix_width": codebook.matrix_width})
    _save_texts(group, "names", text_array(codebook.item_names))
    if codebook.item_columns is not None:
        _save_texts(group, "values", text_array(codebook.values))
        group["columns"] = codebook.item_columns


def load_codebook(group: h5py.Group) -> Codebook:
    choices, is_table = json.loads(group["choices"][()]), "columns" in group
    return Codebook(
        _READ_OPTIONS.build(choices["options"]),
        group["values" if is_table else "names"].asstr()[:].tolist(),
        group["columns"][:] if is_table else None,
        [field._replace(edges=tuple(field.edges)) for field in map(_FIELD.from_list, choices["fields"])],
        choices["named"],
        choices["matrix_width"],
    )


def _save_column(group: h5py.Group, column: Column) -> None:
    group.attrs["name"] = _storable(column.name)
    group["codes"] = column.codes
    _save_texts(group, "values", column.values if column.is_text else text_array(column.texts()))


def _load_column(group: h5py.Group) -> Column:
    stored = group["values"].asstr()
    blocks = [text_array(stored[block]) for block in _blocks(len(stored), _TEXTS_AT_ONCE)]
    values = pa.concat_arrays(blocks or [text_array([])])
    return Column(group.attrs["name"], group["codes"][:], values, distinct=False)


def _save_texts(group: h5py.Group, key: str, texts: pa.Array) -> None:
    stored = group.create_dataset(key, len(texts), h5py.string_dtype())
    for block in _blocks(len(texts), _TEXTS_AT_ONCE):
        stored[block] = np.array(list(map(_storable, texts[block].to_pylist())), object)


def _storable(text: str) -> str:
    """HDF5 ends a text at NUL."""
    return text.replace("\0", "\\0")


def _blocks(length: int, step: int) -> list[slice]:
    return [slice(at, at + step) for at in range(0, length, step)]
