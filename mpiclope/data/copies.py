"""A job's rows over again for each group of ranks, so that the groups can fit side by side."""

from typing import Any

import numpy as np

from mpiclope.core.mpi import Groups
from mpiclope.data.moving import even_bounds, moved, spans_in_group
from mpiclope.data.packed import Rows
from mpiclope.data.rows import JobRows


class Copies:
    """Each group's copy is spread evenly over its members. Methods are collective over the whole job."""

    def __init__(self, job: JobRows[Rows], n_fits: int) -> None:
        self._job, self.groups = job, Groups(job.ranks, n_fits)
        self._spans = np.sum([spans_in_group(self.groups, n, len(job)) for n in range(self.groups.count)], 0)
        bounds = even_bounds(len(job), self.groups.members.size)
        self.rows: JobRows[Rows] = JobRows(self.groups.members, self.of(job.own), bounds)  # this group's

    def of(self, values: Any) -> Any:
        """From the values of this rank's rows in the job, those of its rows in the copy."""
        return moved(self._job.ranks, values, self._job.spans, self._spans)

    def back_from(self, group: int, labels: np.ndarray | None) -> np.ndarray:
        """The reverse of `of`, for the int32 labels that this group has. Other groups' are not looked at."""
        own = labels if group == self.groups.number else np.empty(0, np.int32)
        return moved(
            self._job.ranks, own, spans_in_group(self.groups, group, len(self._job)), self._job.spans
        )
