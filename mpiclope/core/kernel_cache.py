"""Where compiled kernels are kept between runs.

A kernel has a file for each set of argument types, named by a hash of all that its machine code depends on.
Jobs that compile at once therefore write the same thing under the same name, and need no lock. numba's own
cache numbers its files, so that two jobs can swap them, and it misses a change to a callee in another file.
"""

import hashlib
import logging
import os
import pickle
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, compiler, registry, runtime, serialize

from mpiclope.core.errors import InputError, refusing

log = logging.getLogger(__name__)
_IMPORT = re.compile(r"^(?:from|import) (mpiclope[\w.]*)(?: import (\([^)]*\)|.*))?", re.MULTILINE)
_DIGEST_BYTES = hashlib.sha256().digest_size
failures: list[str] = []  # why kernels could not be kept
_may_compile = ContextVar("may_compile", default=True)


class _NotCachedError(Exception):
    pass


def runs_from_cache(work: Callable[[], object]) -> bool:
    """Runs `work`, but gives it up at the first kernel that would have to be compiled."""
    before = _may_compile.set(False)
    try:
        work()
    except _NotCachedError:
        return False
    finally:
        _may_compile.reset(before)
    return True


class KernelCache(caching.NullCache):
    """One kernel's cache, as numba's dispatcher calls it. A missing or damaged file only costs a compile."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, arguments: Sequence[Any], context: Any) -> Any:
        path = self._path(arguments)
        try:
            content = path.read_bytes()
        except OSError:
            content = b""
        digest, code = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
        if digest != _digest(path, code):
            if not _may_compile.get():
                raise _NotCachedError
            _announce()
            return None
        runtime.rtsys.initialize(context)  # all that finished code needs; a whole `refresh` is far slower
        return compiler.CompileResult._rebuild(context, *pickle.loads(code))

    def save_overload(self, arguments: Sequence[Any], compiled: Any) -> None:
        from mpiclope.core.files import replacing

        if compiled.library.has_dynamic_globals:  # it holds addresses, which another process cannot use
            return
        path, code = self._path(arguments), serialize.dumps(compiled._reduce())
        try:
            with refusing(f"cannot write {folder()}"):
                folder().mkdir(parents=True, exist_ok=True)
            with replacing(path) as temporary:
                temporary.write_bytes(_digest(path, code) + code)
        except InputError as error:
            failures.append(f"{error}; to keep kernels, set NUMBA_CACHE_DIR to a folder you can write to")
            if len(failures) == 1:
                log.warning(failures[0])

    def _path(self, arguments: Sequence[Any]) -> Path:
        function, tuples = self._function, list(_named_tuples(arguments))
        facts = (
            function.__qualname__,
            [cell.cell_contents for cell in function.__closure__ or ()],
            [str(argument) for argument in arguments],
            [(kind.__module__, kind._fields) for kind in tuples],
            sources_of(each.__module__ for each in (function, *tuples)),  # a tuple's methods are compiled in
        )
        return folder() / f"{function.__module__}.{function.__name__}-{_short_hash(facts)}"


@cache
def folder() -> Path:
    """The one for this CPU and these libraries. It need not exist."""
    machine = registry.cpu_target.target_context.codegen().magic_tuple()
    versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__
    options = numba.config.BOUNDSCHECK, numba.config.DEBUGINFO_DEFAULT, repr(numba.config.OPT)
    home = numba.config.CACHE_DIR or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    home = os.path.expanduser(home)  # noqa: PTH111, since Path's raises for a user who has no home
    return Path(home, "mpiclope", _short_hash((machine, versions, options))).absolute()


def sources_of(modules: Iterable[str]) -> list[tuple[str, str]]:
    """The name and hash of these modules, and of each of ours that they import, directly or not.

    A file is read once. Call this as a module is imported, so that a later edit is not taken for its source.
    """
    hashes, waiting = {}, list(modules)
    while waiting:
        if (module := waiting.pop()) not in hashes:
            hashes[module], imported = _source(module)
            waiting += imported
    return sorted(hashes.items())


@cache
def _source(module: str) -> tuple[str, list[str]]:
    """Its hash, and the modules of ours that it imports at its top."""
    path = getattr(sys.modules[module], "__file__", None)
    if path is None or module == __name__:  # nothing here shapes the machine code
        return "", []
    text, imported = Path(path).read_text("utf-8"), []
    for package, names in _IMPORT.findall(text):
        imported += [package, *(f"{package}.{name}" for name in re.findall(r"\w+", names))]
    return _short_hash(text), [name for name in imported if name in sys.modules]


def _named_tuples(types: Iterable[Any]) -> Iterator[Any]:
    for kind in types:
        if isinstance(kind, numba.types.BaseNamedTuple):
            yield kind.instance_class
        if isinstance(kind, numba.types.BaseTuple):
            yield from _named_tuples(kind.types)


def _short_hash(facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:24]


def _digest(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()


@cache
def _announce() -> None:
    log.info("compiling kernels for this CPU; later runs reuse them, and `mpiclope compile` builds them all")
