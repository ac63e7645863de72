"""Data in Python, of which each rank passes its own rows."""

from typing import Any

from mpiclope.core.mpi import Ranks
from mpiclope.data.codebook import Field
from mpiclope.data.columns import Parsed, Table
from mpiclope.options.reading import NO_OPTIONS
from mpiclope.readers.baskets import table_to_baskets
from mpiclope.readers.guessing.sample import SNIFFED_ROWS
from mpiclope.readers.parallel.holding import stacked


def agreed(ranks: Ranks, own: Parsed) -> tuple[Parsed, Parsed]:
    """Collective. This rank's cells in the form that all have, and on the root the job's first rows."""
    if ranks.size == 1:
        return own, own.take(slice(SNIFFED_ROWS)) if len(own) > SNIFFED_ROWS else own
    beside = own if isinstance(own, Table) else own.beside
    counts, kinds, named, names = zip(
        *ranks.allgather((len(own), type(own), beside.named, beside.names)), strict=True
    )
    filled = [rank for rank, count in enumerate(counts) if count] or [0]
    if len({(kinds[rank], *names[rank]) for rank in filled}) > 1:
        if any(named[rank] for rank in filled):
            ranks.refuse("the ranks' rows differ in their columns: each must have the same, in one order")
        if isinstance(own, Table):  # its lists are of one length by chance
            own = table_to_baskets(own, [Field(name, "item") for name in own.names], NO_OPTIONS)
    empty = ranks.broadcast_object(own.take(slice(0)), filled[0])
    own = own if len(own) else empty
    heads = ranks.gather(own.take(slice(max(SNIFFED_ROWS - sum(counts[: ranks.rank]), 0))))
    return own, stacked(heads or [empty])


def agreed_width(ranks: Ranks, matrix: Any) -> int:
    """Collective. The number of columns in the matrices of the ranks that have one."""
    shapes: list[Any] = ranks.allgather(getattr(matrix, "shape", ()))
    widths = {shape[-1] for shape in shapes if any(shape)} or {0}
    if len(widths) > 1:
        ranks.refuse(f"the ranks' matrices differ in their columns: {min(widths):,} and {max(widths):,}")
    return widths.pop()
