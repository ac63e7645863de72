"""Arrays that live in files. The files have no names, so they vanish however the process ends."""

import mmap
import os
import tempfile
import weakref
from pathlib import Path
from typing import Any

import numpy as np

from mpiclope.core.errors import refusing

_LEAST_FILE = 1 << 28  # bytes; a file takes space on the disk only as arrays are put in it
_ALIGNMENT = 64


class Scratch:
    """Arrays are cut from a few long files, since each mapped file takes a descriptor.

    A file is freed with its last array. The pages that were used count as this process's memory until `trim`.
    """

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._maps: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()
        self._end = self._length = self.n_bytes = 0

    @property
    def folder(self) -> Path:
        return self._folder or Path(tempfile.gettempdir())

    def empty(self, shape: tuple[int, ...], dtype: Any, n_bytes: int) -> np.ndarray:
        with refusing(f"cannot keep rows in {self.folder} (choose another folder with --scratch)"):
            if self._end + n_bytes > self._length:
                self._open(max(n_bytes, self.n_bytes // 4, _LEAST_FILE))
            if hasattr(os, "posix_fallocate"):  # or a full disk would end the process with SIGBUS later
                os.posix_fallocate(self._descriptor, self._end, n_bytes)
        array = np.frombuffer(self._map, np.uint8, n_bytes, self._end).view(dtype).reshape(shape)
        self._end, self.n_bytes = self._end + n_bytes + -n_bytes % _ALIGNMENT, self.n_bytes + n_bytes
        return array

    def holds(self, array: np.ndarray) -> bool:
        return any(np.may_share_memory(array, np.frombuffer(mapped, np.uint8)) for mapped in self._maps)

    def trim(self) -> None:
        """Hands the pages back to the system, which keeps their content."""
        for mapped in self._maps if self.n_bytes else ():
            mapped.madvise(mmap.MADV_DONTNEED)

    def _open(self, length: int) -> None:
        with tempfile.TemporaryFile(dir=self.folder) as file:
            file.truncate(length)
            self._map, self._descriptor = mmap.mmap(file.fileno(), length), os.dup(file.fileno())
        weakref.finalize(self._map, os.close, self._descriptor)
        self._maps.add(self._map)
        self._end, self._length = 0, length
