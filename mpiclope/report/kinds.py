"""Finds the module that presents a stored file. Each is imported only when a file needs it."""

from importlib import import_module
from pathlib import Path
from types import ModuleType

from mpiclope.core.store import open_hdf5

_KINDS = {
    "page": ("run", "sweep", "study", "kmeans"),  # each has `page(path) -> Page`
    "listing": (
        "run",
        "sweep",
        "kmeans",
    ),  # `listing(path, selection)` is JSON, and `lines(listing)` its text
}


def presenter(path: Path, form: str) -> ModuleType:
    with open_hdf5(path, *_KINDS[form]) as file:
        kind = file.attrs["kind"]
    return import_module(f"mpiclope.report.{kind}.{form}")
