"""Writes predictions as the ranks make them, and keeps only the counts that the summary needs."""

import argparse
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from mpiclope.cli import outputs
from mpiclope.core.errors import Stop
from mpiclope.core.mpi import Ranks
from mpiclope.core.paths import STANDARD_STREAM
from mpiclope.data.agreement import Agreement, agreement_of, class_table, summed_tables
from mpiclope.data.columns import Column
from mpiclope.data.dataset import InputDescription
from mpiclope.data.histograms import cluster_sizes
from mpiclope.data.labelled import LabelledRows
from mpiclope.records.labels import Part, labels_part, write_parts


class Batch(NamedTuple):
    """One rank's rows of a round."""

    rows: LabelledRows
    truth: Column | None
    unseen: np.ndarray | None = None
    row_weights: np.ndarray | None = None


class Totals:
    def __init__(self) -> None:
        self.n_rows = self.n_placed = self.n_unseen = self.n_rows_with_unseen = 0
        self.clusters: set[int] = set()
        self._classes: dict[str, int] = {}
        self._table = class_table(*np.empty((2, 0), np.int32))

    def add(self, batch: Batch) -> None:
        labels, truth = batch.rows.labels, batch.truth
        self.n_rows, self.n_placed = self.n_rows + len(labels), self.n_placed + int((labels >= 0).sum())
        self.clusters.update(np.flatnonzero(cluster_sizes(labels)).tolist())
        if batch.unseen is not None:
            self.n_unseen += int(batch.unseen.sum())
            self.n_rows_with_unseen += int(np.count_nonzero(batch.unseen))
        if truth is not None:
            numbers = [self._classes.setdefault(text, len(self._classes)) for text in truth.texts()]
            self._table = summed_tables(
                self._table,
                class_table(labels, truth.spread(np.array(numbers, int), -1), batch.row_weights),
            )

    @property
    def agreement(self) -> Agreement | None:
        return agreement_of(self._table)


def deliver(
    ranks: Ranks,
    args: argparse.Namespace,
    batches: Iterable[tuple[Batch, InputDescription]],
    summary: Callable[[Totals, InputDescription], Iterable[str]],
) -> None:
    """Collective, as `batches` is. It has one for each round, and the last one's description is complete."""
    totals, last = Totals(), deque[InputDescription](maxlen=1)

    def everyones() -> Iterator[Part]:
        # If the root fails to write, its `together` below meets one of these on the other ranks.
        ranks.together(int)
        n_before = 0
        for own, about in batches:
            last.append(about)
            counts = ranks.allgather(len(own.rows.labels))
            lines = labels_part(args.labels, own.rows, n_before + sum(counts[: ranks.rank]))
            n_before += sum(counts)
            for batch, part in ranks.gather((own._replace(rows=LabelledRows(own.rows.labels)), lines)):
                totals.add(batch)
                yield part
            ranks.together(int)

    failure: Stop | None = None
    try:
        write_parts(args.labels, everyones()) if ranks.is_root else deque(everyones(), 0)
    except Stop as stop:
        if stop.agreed or not ranks.is_root:
            raise
        failure = stop

    def conclude() -> None:
        if failure is not None:
            raise failure
        written = [] if args.labels == STANDARD_STREAM else [args.labels]
        outputs.conclude(args, list(summary(totals, last[0])), written, [])

    ranks.on_root(conclude)
