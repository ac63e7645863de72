"""Deals independent jobs to the ranks."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np

from mpiclope.core.mpi import Ranks
from mpiclope.data.mixture import Mixture, Scores
from mpiclope.data.moving import even_bounds
from mpiclope.data.transactions import Transactions

Task = TypeVar("Task")
Result = TypeVar("Result")


def side_by_side(ranks: Ranks, work: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """Collective. One rank does each task's local `work`, and every rank gets all results, in order."""
    hands = ranks.allgather(ranks.together(lambda: [work(task) for task in tasks[ranks.rank :: ranks.size]]))
    return [hands[place % ranks.size][place // ranks.size] for place in range(len(tasks))]


def as_needed(ranks: Ranks, work: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    """Collective. `side_by_side` for a caller that may stop early: no rank is more than one task ahead."""
    for first in range(0, len(tasks), ranks.size):
        yield from side_by_side(ranks, work, tasks[first : first + ranks.size])


def scored(ranks: Ranks, mixture: Mixture, rows: Transactions) -> Scores:
    """Collective. The scores of rows that every rank has."""
    parts = [slice(*ends) for ends in pairwise(even_bounds(len(rows), ranks.size).tolist())]
    scores = side_by_side(ranks, lambda part: mixture.score(rows[part]), parts)
    return Scores(*map(np.concatenate, zip(*scores, strict=True)))
