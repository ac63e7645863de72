"""Checksums of an HDF5 file's own bytes, so that HDF5 never reads a damaged one.

The data set `checksums` has a CRC-32 for each page of the file, in which its own bytes count as zeros. That
covers whatever else is stored, and a reader of one slice checks only the pages that it reads. What leads to
that data set is covered by the checksums that HDF5 has kept for its metadata since version 1.8.
"""

import io
import os
import zlib
from typing import Any

import h5py
import numpy as np

KEY = "checksums"
_PAGE = 1 << 16  # bytes
_CRC = np.dtype("<u4")


class Damage(Exception):
    """Not an OSError or a KeyError, which h5py and its callers may take for an absent key."""


class PagedFile(io.FileIO):
    """A file for h5py to go through."""

    _table = slice(0, 0)  # where the checksums are

    def _use_table(self, stored: h5py.Dataset) -> None:
        self._table = slice(first := stored.id.get_offset(), first + stored.nbytes)

    def _checksum(self, page: int) -> int:
        content = os.pread(self.fileno(), _PAGE, page * _PAGE)
        first, last = max(self._table.start - page * _PAGE, 0), min(self._table.stop - page * _PAGE, _PAGE)
        if first < last:
            content = content[:first] + bytes(last - first) + content[last:]
        return zlib.crc32(content)

    @property
    def _n_pages(self) -> int:
        """The table has some to spare. They are empty, so their checksum is 0."""
        return (self._table.stop - self._table.start) // _CRC.itemsize


class WrittenFile(PagedFile):
    """Hides a failed write from HDF5, which crashes if it cannot close a file. `failure` keeps it."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data)
        try:
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return whole.nbytes

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = error
            return 0

    def reserve_table(self, file: h5py.File) -> None:
        """The last thing to do before h5py closes the file."""
        file.pop(KEY, None)
        file.flush()
        n_pages = file.id.get_filesize() // (_PAGE - _CRC.itemsize) + 3  # with the table and its metadata
        self._use_table(file.create_dataset(KEY, data=np.zeros(n_pages, _CRC)))

    def fill_table(self) -> None:
        """Once h5py has closed the file."""
        table = np.fromiter(map(self._checksum, range(self._n_pages)), _CRC, self._n_pages)
        self.seek(self._table.start)
        self.write(table.tobytes())


class CheckedFile(PagedFile):
    """Checks each page when it is first read."""

    damage: Damage | None = None
    _unchecked = bytearray()  # for each page; empty if the file has no checksums

    def find_table(self, file: h5py.File) -> None:
        """The first thing to do once h5py has opened the file."""
        if KEY in file:
            self._use_table(file[KEY])
            self._unchecked = bytearray([True]) * self._n_pages

    def check_whole(self) -> None:
        for page in range(len(self._unchecked)):
            self._check(page, self._checksum(page))

    def readinto(self, buffer: Any) -> int:
        first, content, end = self.tell(), memoryview(buffer).cast("B"), 0
        while count := super().readinto(content[end:]):  # the system reads at most 2 GB at a time
            end += count
        for page in range(first // _PAGE, (first + end - 1) // _PAGE + 1) if self._unchecked else ():
            if page >= self._n_pages:
                self._fail(page)
            if self._unchecked[page]:
                at = page * _PAGE
                is_at_hand = first <= at and at + _PAGE <= min(first + end, self._table.start)
                self._check(
                    page, zlib.crc32(content[at - first :][:_PAGE]) if is_at_hand else self._checksum(page)
                )
        return end

    def _check(self, page: int, checksum: int) -> None:
        stored = os.pread(self.fileno(), _CRC.itemsize, self._table.start + page * _CRC.itemsize)
        if checksum != int.from_bytes(stored, "little"):
            self._fail(page)
        self._unchecked[page] = False

    def _fail(self, page: int) -> None:
        self.damage = Damage(
            f"the {_PAGE >> 10} kB from byte {page * _PAGE:,} are not as mpiclope wrote them"
        )
        raise self.damage
