"""Deals independent jobs to the ranks."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from mpiclope.core.mpi import Ranks

Task = TypeVar("Task")
Result = TypeVar("Result")


def side_by_side(ranks: Ranks, work: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """Collective. One rank does each task's local `work`, and every rank gets all results, in order."""
    hands = ranks.allgather(ranks.together(lambda: [work(task) for task in tasks[ranks.rank :: ranks.size]]))
    return [hands[place % ranks.size][place // ranks.size] for place in range(len(tasks))]
