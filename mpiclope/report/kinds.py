"""Finds the module that presents a stored file. Each is imported only when a file needs it."""

from importlib import import_module
from pathlib import Path
from types import ModuleType

from mpiclope.core.files import open_hdf5

# A `page` module has `page(path)`. A `listing` module has `load(path)`, `describe(record, selection)`, which
# gives JSON, and `lines`, which gives that as text. For a run, `page` and `load` also take `k` and `names`.
_PRESENTED = {"page": ("run", "sweep", "study", "kmeans"), "listing": ("run", "sweep", "kmeans")}


def presenter(path: Path, form: str) -> ModuleType:
    with open_hdf5(path, *_PRESENTED[form]) as file:
        kind = file.attrs["kind"]
    return import_module(f"mpiclope.report.{kind}.{form}")
