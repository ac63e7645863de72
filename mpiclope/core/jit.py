"""How kernels are compiled, and where the machine code is kept."""

import hashlib
import inspect
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding
from numba.core import event
from numba.extending import overload, register_jitable

F = TypeVar("F", bound=Callable[..., Any])
log = logging.getLogger(__name__)
_STEP = {"error_model": "numpy", "_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile a function that Python calls. Arithmetic is strict float64, and division never raises."""
    return _cached(function)


def lean_kernel(function: F) -> F:
    """A `kernel` that allocates and returns no array, and so pays for no reference counts."""
    return _cached(function, _nrt=False)


def inline(function: F) -> F:
    """Compile a step that only kernels call, into its callers. It may not allocate."""
    return numba.njit(function, forceinline=True, **_STEP)


def not_inlined(function: F) -> F:
    """Compile a step that only kernels call, as a real call. For a large one, that saves compile time."""
    return numba.njit(function, **_STEP)


def inline_source(function: F) -> F:
    """An `inline` step that numba pastes in as source, which saves compiling all its callees twice."""
    return numba.njit(function, inline="always", **_STEP)


def formula(function: F) -> F:
    """An `inline` step that Python can also call, uncompiled, on NumPy arrays."""
    return register_jitable(forceinline=True, **_STEP)(function)


def method(name: str, default: Callable[..., Any] | None = None) -> Callable[..., Any]:
    """An `inline` step that calls this method of its first argument, a named tuple such as a store."""

    def call(receiver: Any, *arguments: Any) -> Any:
        return getattr(receiver, name)(*arguments)

    @overload(call, jit_options=_STEP | {"forceinline": True}, strict=False)
    def _choose(receiver: Any, *arguments: Any) -> Any:
        return getattr(receiver.instance_class, name, default)

    return call


def undispatched(function: F) -> F:
    """A kernel, for a caller whose arguments always have the types that they have at the first call.

    numba works out the types at every call. For tuples of many arrays that takes longer than a short window.
    """
    compiled: Any = None

    def call(*arguments: Any) -> Any:
        nonlocal compiled
        compiled = compiled or cast(Any, function).compile(tuple(map(numba.typeof, arguments)))
        return compiled(*arguments)

    return cast(F, call)


def _cached(function: F, **options: bool) -> F:
    folder = _cache_folder(Path(inspect.getfile(function)).parent)
    # numba takes the folder from its global settings, which belong to the user's program too.
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        return numba.njit(function, cache=bool(folder), error_model="numpy", no_cfunc_wrapper=True, **options)
    finally:
        numba.config.CACHE_DIR = theirs


@cache
def _cache_folder(package: Path) -> Path | None:
    """A folder for this CPU and these sources, or None if it cannot be written.

    numba alone misses a change to a callee in another file, and its index is not safe from nodes
    with different CPUs that compile at once. A kernel may call its own package and `kernels/`.
    """
    here = Path(__file__).parents[1]
    stamp = hashlib.sha256(Path(__file__).read_bytes())
    cpu = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    stamp.update(repr((cpu, numba.config.CPU_NAME, numba.config.CPU_FEATURES, numba.__version__)).encode())
    for path in sorted({*package.glob("*.py"), *here.glob("kernels/*.py")}):
        source = path.read_bytes()
        if b"mpiclope.core.jit" in source or b"numba" in source:
            stamp.update(source)
    home = numba.config.CACHE_DIR or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    with suppress(OSError, RuntimeError):
        folder = Path(home).expanduser() / "mpiclope" / stamp.hexdigest()[:16]
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    return None


@cache
def _announce() -> None:
    if _cache_folder(Path(__file__).parents[1] / "kernels"):
        log.info("compiling kernels for this CPU; later runs reuse them")
    else:
        log.warning("compiling kernels; to reuse them, set NUMBA_CACHE_DIR to a folder you can write to")


class _CompileListener(event.Listener):
    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"].py_func.__module__.startswith("mpiclope."):
            _announce()

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompileListener())
