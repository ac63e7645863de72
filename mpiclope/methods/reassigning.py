"""The search for more clusters than can share rows. Its cost is in scoring them, which all ranks share."""

import numpy as np

from mpiclope.core.mpi import Ranks
from mpiclope.engine.checkpoint import NoCheckpoints
from mpiclope.methods.membership import split
from mpiclope.methods.sample import Sample
from mpiclope.methods.sharing import scored

N_STEPS = 4


def reassigned(
    ranks: Ranks,
    checkpoints: NoCheckpoints,
    sample: Sample,
    labels: np.ndarray,
    n_clusters: int,
    seed: int,
    start: int,
) -> tuple[np.ndarray, float]:
    """Collective. In each step, each row goes whole to its likeliest cluster, and large clusters split.

    The labels that come in are for the first rows. It also returns the rows' mean score. Each call of a fit
    has its own number `start`, under which its steps are checkpointed.
    """
    phase, rows = f"search from start {start + 1}", sample.draw.take(sample.picks)
    labels = np.pad(labels, (0, len(sample) - len(labels)), constant_values=-1)
    kept = checkpoints.recall(phase) or {"clusters": labels, "n_done": 0}
    for step in range(kept["n_done"], N_STEPS):
        scores = scored(ranks, sample.counts(kept["clusters"]).mixture(), rows)
        labels = split(sample.coded, scores.best, n_clusters, np.random.default_rng([seed, start, step]))
        kept = {"clusters": labels, "n_done": step + 1, "score": scores.top.mean()}
        checkpoints.keep(phase, **kept)
    return kept["clusters"], float(kept["score"])
