"""Reads files of any supported format, on every rank."""

from collections.abc import Iterator
from dataclasses import replace

from mpiclope.core.mpi import Ranks
from mpiclope.data.codebook import Codebook, Role
from mpiclope.data.columns import Table
from mpiclope.data.dataset import Dataset
from mpiclope.options.reading import NO_OPTIONS, ReadOptions
from mpiclope.readers.datasets import to_dataset
from mpiclope.readers.encoded import is_encoded, open_encoded
from mpiclope.readers.numbering import Numbering
from mpiclope.readers.opening import open_inputs
from mpiclope.readers.parallel.batches import dataset_batches, in_turns, stream_blocks
from mpiclope.readers.parallel.dealing import read_blocks, read_run
from mpiclope.readers.parallel.holding import joined, kept_rows, release_memory
from mpiclope.readers.paths import Paths, find_files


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
        slices = open_encoded(ranks, files, options, known, grow)
        parts = read_run(ranks, slices, lambda blocks: [kept_rows(ranks.memory, block) for block in blocks])
        dataset = joined(ranks, parts or [slices.empty])
    else:
        plan, chunked = open_inputs(ranks, files, options, known)
        dataset = to_dataset(ranks, read_blocks(ranks, chunked), plan, known, grow)
        release_memory()
    if known is None and not len(dataset.codebook):
        ranks.refuse(f"{paths[0]}: it has no items to cluster")
    return replace(dataset, sources=files.sources)


def read_batches(ranks: Ranks, paths: Paths, options: ReadOptions, known: Codebook) -> Iterator[Dataset]:
    """Collective. `read_files`, in rounds: each is in rank order, and the last has the notes."""
    files = find_files(ranks, paths)
    if ranks.from_root(lambda: is_encoded(files)):
        batches = stream_blocks(ranks, open_encoded(ranks, files, options, known, False))
    else:
        plan, chunked = open_inputs(ranks, files, options, known)
        if plan.options.format == "long":  # no basket is whole before the last row has been read
            batches = in_turns(ranks, to_dataset(ranks, read_blocks(ranks, chunked), plan, known, False))
        else:
            batches = dataset_batches(ranks, chunked, Numbering(plan, known))
    return (replace(batch, sources=files.sources) for batch in batches)


def own_columns(paths: Paths, options: ReadOptions, known: Codebook) -> Iterator[Table] | None:
    """Local. The lines that `read_files` takes, a block at a time. Ragged or encoded rows have no columns."""
    files = find_files(alone := Ranks(), paths)
    if is_encoded(files):
        return None
    # A reader skips an ignored column and parses a measure as floats, but keeps the text of any other.
    as_text: dict[Role, Role] = {"ignore": "id", "numeric": "category"}
    fields = [field._replace(role=as_text.get(field.role, field.role)) for field in known.fields]
    _, chunked = open_inputs(alone, files, options, replace(known, fields=fields), as_written=True)
    return stream_blocks(alone, chunked) if isinstance(chunked.empty, Table) else None
