"""Reads files of any supported format, on every rank."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import cast

from mpiclope.core.mpi import Ranks
from mpiclope.data.codebook import Codebook, Role
from mpiclope.data.columns import Parsed, Table
from mpiclope.data.dataset import Dataset
from mpiclope.options.reading import NO_OPTIONS, ReadOptions
from mpiclope.readers.datasets import to_batches, to_dataset
from mpiclope.readers.encoded import encoded_batches, is_encoded, read_encoded
from mpiclope.readers.opening import Inputs, open_inputs
from mpiclope.readers.parallel.dealing import read_in_rounds, read_run
from mpiclope.readers.parallel.holding import held, release_memory
from mpiclope.readers.paths import Paths, find_files
from mpiclope.readers.roles import with_stored

_BATCH_ROWS = 1 << 16


def read_files(
    paths: Paths,
    options: ReadOptions = NO_OPTIONS,
    *,
    known: Codebook | None = None,
    grow: bool = False,
    ranks: Ranks | None = None,
) -> Dataset:
    """Collective if `ranks` are given. Each gets a run of the files' rows. `-` is standard input.

    `known` and `grow` are as for `to_dataset`.
    """
    ranks = ranks or Ranks()
    files = find_files(ranks, paths)
    if ranks.from_root(lambda: is_encoded(files)):
        dataset = read_encoded(ranks, files, options, known, grow)
    else:
        inputs = open_inputs(ranks, files, ranks.together(lambda: with_stored(options, known)), known)
        dataset = to_dataset(ranks, read_blocks(ranks, inputs), inputs.plan, known, grow)
        release_memory()
    if known is None and not len(dataset.codebook):
        ranks.refuse(f"{paths[0]}: it has no items to cluster")
    return replace(dataset, sources=files.sources)


def read_batches(ranks: Ranks, paths: Paths, options: ReadOptions, known: Codebook) -> Iterator[Dataset]:
    """Collective. `read_files`, in rounds: each is in rank order, and the last has the notes."""
    files = find_files(ranks, paths)
    if ranks.from_root(lambda: is_encoded(files)):
        batches = encoded_batches(ranks, files, options, known)
    else:
        inputs = open_inputs(ranks, files, ranks.together(lambda: with_stored(options, known)), known)
        if inputs.plan.options.format == "long":  # no basket is whole before the last row has been read
            batches = _in_turns(
                ranks, to_dataset(ranks, read_blocks(ranks, inputs), inputs.plan, known, False)
            )
        else:
            batches = to_batches(ranks, stream_blocks(ranks, inputs), inputs.plan, known)
    return (replace(batch, sources=files.sources) for batch in batches)


def own_columns(paths: Paths, options: ReadOptions, known: Codebook) -> Iterator[Table] | None:
    """Local. The lines that `read_files` takes, a block at a time. Ragged or encoded rows have no columns."""
    files = find_files(alone := Ranks(), paths)
    if is_encoded(files):
        return None
    options = with_stored(options, known)
    # A reader skips an ignored column and parses a measure as floats, but keeps the text of any other.
    as_text: dict[Role, Role] = {"ignore": "id", "numeric": "category"}
    fields = [field._replace(role=as_text.get(field.role, field.role)) for field in known.fields]
    inputs = open_inputs(alone, files, options, replace(known, fields=fields), as_written=True)
    return cast(Iterator[Table], stream_blocks(alone, inputs)) if isinstance(inputs.empty, Table) else None


def read_blocks(ranks: Ranks, inputs: Inputs) -> list[Parsed]:
    """Collective. This rank's run of the rows, in at least one block."""
    blocks = read_run(ranks, inputs.chunked, partial(held, ranks.memory))
    if not any(ranks.allgather(any(len(block) or +block.tally for block in blocks))):
        ranks.refuse(inputs.without_rows)
    return blocks or [inputs.empty]


def stream_blocks(ranks: Ranks, inputs: Inputs) -> Iterator[Parsed]:
    """Collective. This rank's block of each round, perhaps empty."""
    has_rows = False
    for part in read_in_rounds(ranks, inputs.chunked):
        block = part[0] if part else inputs.empty
        has_rows = has_rows or bool(len(block))
        yield block
    if not any(ranks.allgather(has_rows)):
        ranks.refuse(inputs.without_rows)


def _in_turns(ranks: Ranks, own: Dataset) -> Iterator[Dataset]:
    for rank, n_rows in enumerate(ranks.allgather(len(own))):
        for block in ranks.memory.slices(n_rows, _BATCH_ROWS):
            yield own.take(block if rank == ranks.rank else slice(0))
