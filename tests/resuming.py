"""Resumes some work from each of its checkpoints, and counts what is done twice."""

import math
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
from cases import job, noisy_table

from mpiclope.data.dataset import Dataset
from mpiclope.data.quality import Gain
from mpiclope.driver import Driver
from mpiclope.engine.checkpoint import Checkpoints
from mpiclope.methods import mergers, reshaping
from mpiclope.methods.sweep import sweep

_TABLE = noisy_table(1, 50, 5, 3, 12, 0.4, 0.3).transactions


class Steps(ExitStack):
    """Counts the blocks, panels of merges and clusters to split that this rank takes on, in small pieces."""

    def __enter__(self):
        self.count = 0
        run_pass, best_merges, leaving = Driver.run_pass, mergers.best_merges, reshaping.Reshaping._leaving

        def counted_pass(*arguments):
            for _ in run_pass(*arguments):
                self.count += 1
                yield

        def counted_merges(*arguments):
            self.count += 1
            best_merges(*arguments)

        def counted_leaving(splitter, labels, batch, n_labels):
            self.count += len(batch)
            return leaving(splitter, labels, batch, n_labels)

        self.enter_context(patch.object(Driver, "run_pass", counted_pass))
        self.enter_context(patch.multiple(mergers, best_merges=counted_merges, PANEL_SIZE=8))
        self.enter_context(patch.object(reshaping.Reshaping, "_leaving", counted_leaving))
        self.enter_context(patch.object(reshaping, "_MOST_AREA", 100))
        self.enter_context(patch("mpiclope.engine.checkpoint._MOST_SHARE", math.inf))
        return self


def swept(settings, shuffles, ranks, checkpoints):
    """Collective. The points and labels of a small sweep, which leaves out the fits that are never kept."""
    rows, about = job(_TABLE, ranks, "uneven"), Dataset.of(_TABLE).description
    with (
        patch("mpiclope.methods.sweep.warm_up"),
        patch("mpiclope.methods.trials.Trials.gain", return_value=Gain(1.0, 0.5)),
    ):
        result, labels = sweep(rows, about, settings, [1.5, 2.5], shuffles, checkpoints)
    points = [point._replace(seconds=0) for point in result.points]
    return repr(points), np.concatenate(ranks.allgather(labels), axis=1).tolist()


def run(ranks, work, path, every=math.inf):
    """Collective. What `work(ranks, checkpoints)` returns, and the steps that it takes on this rank."""
    with Steps() as steps, Checkpoints(ranks, path, "a fit", every, resume=True) as checkpoints:
        return work(ranks, checkpoints), steps.count


def with_every_checkpoint(ranks, work, folder: Path):
    """Collective. The result, and each checkpoint's path with the root's steps up to it."""
    path, copies, write = folder / "latest", [], Checkpoints._write

    def write_and_keep(*arguments):
        write(*arguments)
        copies.append((path.rename(folder / str(len(copies))), steps.count))

    with (
        Steps() as steps,
        patch.object(Checkpoints, "_write", write_and_keep),
        Checkpoints(ranks, path, "a fit", 0, resume=True) as checkpoints,
    ):
        return work(ranks, checkpoints), ranks.broadcast_object(copies)
