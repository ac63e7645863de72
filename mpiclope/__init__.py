"""CLOPE clustering of categorical tables and market baskets, across MPI ranks."""

from importlib import import_module
from typing import Any

from mpiclope.core.errors import InputError

__version__ = "0.2.0.dev0"
__all__ = ["CLOPE", "InputError", "KMeans"]

# Loaded on first use, so that `mpiclope --help` imports nothing heavy.
_ESTIMATORS = {"CLOPE": "mpiclope.estimators.clope", "KMeans": "mpiclope.estimators.kmeans"}


def __getattr__(name: str) -> Any:
    if name not in _ESTIMATORS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_ESTIMATORS[name]), name)
