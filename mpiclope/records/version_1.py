"""What files of format version 1 have in place of today's digests and checksums."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mpiclope.data.packed import Rows
from mpiclope.data.rows import JobRows


def is_sealed(path: Path) -> bool:
    """Whether the file ends in the SHA-256 of the rest, as checkpoints did."""
    total = hashlib.sha256()
    left = path.stat().st_size - total.digest_size
    with path.open("rb") as file:
        while left > 0 and (part := file.read(min(left, 1 << 20))):
            total.update(part)
            left -= len(part)
        return file.read() == total.digest()


def digest(rows: JobRows[Rows]) -> str:
    """Collective. `JobRows.digest` as it was: a SHA-256 of the arrays, which only one rank can work out."""
    total = hashlib.sha256(f"{len(rows)} {rows.own.n_items}".encode() + bytes(8))

    def add_starts(blocks: Iterator[np.ndarray]) -> None:
        n_cells = 0
        for lengths in blocks:
            total.update((n_cells + np.cumsum(lengths, dtype=np.int64)).data)
            n_cells += int(lengths.sum())

    def add_items(blocks: Iterator[np.ndarray]) -> None:
        for items in blocks:
            total.update(items.data)
        total.update(b"" if rows.own.item_columns is None else rows.own.item_columns.data)

    rows.ranks.stream_to_root(map(rows.own.lengths_of, rows.slices()), add_starts)
    rows.ranks.stream_to_root((block.items for block in rows.blocks()), add_items)
    return rows.ranks.broadcast_object(total.hexdigest())
