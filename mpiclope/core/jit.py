"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import overload, register_jitable

from mpiclope.core.kernel_cache import KernelCache, sources_of

F = TypeVar("F", bound=Callable[..., Any])
_STEP = {"error_model": "numpy", "_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile a function that Python calls. Arithmetic is strict float64, and division never raises."""
    return _cached(function)


def lean_kernel(function: F) -> F:
    """A `kernel` that allocates and returns no array, and so pays for no reference counts."""
    return _cached(function, _nrt=False)


def inline(function: F) -> F:
    """Compile a step that only kernels call, into its callers. It may not allocate."""
    return _compiled(function, forceinline=True, **_STEP)


def not_inlined(function: F) -> F:
    """Compile a step that only kernels call, as a real call. For a large one, that saves compile time."""
    return _compiled(function, **_STEP)


def inline_source(function: F) -> F:
    """An `inline` step that numba pastes in as source, which saves compiling all its callees twice."""
    return _compiled(function, inline="always", **_STEP)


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
    # Without the interpreter's lock, a signal can be answered while a kernel runs.
    dispatcher = _compiled(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    dispatcher._cache = KernelCache(function)
    return dispatcher


def _compiled(function: Callable[..., Any], **options: object) -> Any:
    sources_of([function.__module__])  # read now, while the files are still what Python imported
    return numba.njit(function, **options)
