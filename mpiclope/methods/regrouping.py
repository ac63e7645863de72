"""Takes a mixture from the sample to all rows: refines it, gives each cluster a row, and labels them."""

import math
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from mpiclope.core.mpi import Ranks
from mpiclope.data.likelihood import Counts, pinned
from mpiclope.data.mixture import Mixture
from mpiclope.data.moving import even_bounds
from mpiclope.data.transactions import Transactions
from mpiclope.engine.checkpoint import NoCheckpoints
from mpiclope.kernels.mixture.scoring import PARTS, add_expected_counts
from mpiclope.methods.choose import PHASE as SEARCH
from mpiclope.methods.duplicates import row_hashes
from mpiclope.methods.refits import sample_size
from mpiclope.methods.sample import lines_of
from mpiclope.methods.sharing import scored
from mpiclope.methods.weights import WeightedRows

_MOST_COUNTS = 4_000_000  # in the table that the ranks add up
_EFFORT, _MOST_STEPS = 1e9, 20  # items times clusters, in all steps together
_SETTLED = 1e-4  # the share of the rows by which the sizes may still change in the last step
_ROUND_EFFORT = 2e9  # of labelling, between two chances to checkpoint
_PHASE = "labelling"


def refined(rows: WeightedRows, counts: Counts, seed: int, checkpoints: NoCheckpoints) -> Counts:
    """Collective. Expectation-maximisation, in whole numbers, on all rows or as many as the effort allows."""
    n_items, n_clusters = len(counts.blocks), len(counts.sizes)
    items = np.arange(n_items) if n_items * n_clusters <= _MOST_COUNTS else np.unique(counts.items)
    most_rows = int(_EFFORT / rows.mean_length / (n_clusters + 16))
    if len(items) * n_clusters > 2 * _MOST_COUNTS or most_rows < sample_size(n_clusters, rows.mean_length):
        return counts
    ranks, lines, odds = rows.rows.ranks, lines_of(items, n_items), np.empty(n_clusters)
    some = rows.thinned(most_rows, seed)
    for _ in range(min(most_rows // some.n_rows, _MOST_STEPS)):
        checkpoints.keep(SEARCH)
        mixture, table = ranks.from_root(counts.mixture), np.zeros((len(items) + 1, n_clusters), np.int64)
        for _, block, ticks in some.blocks():
            add_expected_counts(mixture.scorer(block), block.starts, block.items, ticks, lines, odds, table)
        ranks.allreduce(table)
        sizes, counts = (
            counts.sizes,
            Counts.of_table(table * (some.rows_a_tick / PARTS), items, counts.blocks, counts.smoothing),
        )
        if np.abs(counts.sizes - sizes).sum() < _SETTLED * sizes.sum():
            break
    return counts


def different_rows(rows: WeightedRows, drawn: Transactions, count: int) -> Transactions:
    """Collective. `count` or more rows, no two of which are equal: those of the draw, if it has enough."""
    firsts = np.sort(np.unique(row_hashes(drawn), return_index=True)[1])
    if len(firsts) >= count:
        return drawn if len(firsts) == len(drawn) else drawn[firsts]
    found = np.empty((0, 2), np.int64)
    for block, some, ticks in rows.blocks():
        places = np.flatnonzero(ticks)
        found = _firsts(
            [found, np.stack((row_hashes(some)[places], rows.rows.first + block.start + places), 1)], count
        )
    found = _firsts(rows.rows.ranks.allgather(found), count)
    if len(found) < count:
        rows.rows.ranks.refuse(f"cannot form {count:,} clusters from {len(found):,} different rows")
    return rows.rows.pick(rows.rows.own, found[:, 1])


def filled(ranks: Ranks, counts: Counts, different: Transactions, n_clusters: int) -> Mixture:
    """Collective. A mixture of so many components that each win a row. Idle ones get ill-fitting rows."""
    padded = counts._replace(sizes=np.pad(counts.sizes, (0, n_clusters - len(counts.sizes))))
    mixture = plain = ranks.from_root(padded.mixture)
    scores, idle = scored(ranks, plain, different), np.empty(0, np.int64)
    worst_first = np.argsort(scores.top, kind="stable")
    while len(more := np.flatnonzero(np.bincount(scores.best, minlength=n_clusters) == 0)):
        idle = np.concatenate((idle, more))
        mixture = ranks.from_root(partial(pinned, plain, idle, different[worst_first[: len(idle)]]))
        scores = scored(ranks, mixture, different)
    return mixture


def labelled(rows: WeightedRows, mixture: Mixture, checkpoints: NoCheckpoints) -> tuple[np.ndarray, Mixture]:
    """Collective. Labels by first appearance, and the mixture that gives them, less its idle components."""
    job, n_components = rows.rows, len(mixture.labels)
    kept = checkpoints.recall(_PHASE, job)
    is_kept = kept is not None and kept["n_components"] == n_components
    components = kept["labels"] if kept and is_kept else job.ranks.memory.full(len(job.own), -1, np.int32)
    n_rounds = math.ceil(job.n_cells / job.ranks.size * (n_components + 16) / _ROUND_EFFORT)
    for first, last in pairwise(even_bounds(len(job.own), n_rounds).tolist()):
        for some in job.ranks.memory.slices(last - first, job.block_rows):
            block = slice(first + some.start, first + some.stop)
            if job.own.lengths_of(block)[components[block] < 0].any():
                components[block] = mixture.assign(job.own[block])[0]
        checkpoints.keep(
            _PHASE, components, n_components=n_components, n_done=int(job.sizes(components).sum())
        )
    appearing = job.by_first_appearance(rows.counted(components), n_components)[1]
    if len(appearing) < n_components:
        return labelled(rows, mixture.only(np.sort(appearing)), checkpoints)
    numbers = lines_of(appearing, n_components)
    return job.renumbered(components, numbers), replace(mixture, labels=numbers)


def _firsts(parts: list[np.ndarray], count: int) -> np.ndarray:
    """Of pairs (hash, row) in the order of the rows, the first so many with different hashes."""
    pairs = np.concatenate(parts)
    return pairs[np.sort(np.unique(pairs[:, 0], return_index=True)[1])[:count]]
