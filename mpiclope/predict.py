"""Labels new rows with a stored run, by the rule that formed its clusters."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from mpiclope import driver
from mpiclope.dataset import Dataset
from mpiclope.mpi import Ranks
from mpiclope.readers.packing import drop_unseen
from mpiclope.run import Run
from mpiclope.transactions import Transactions


@dataclass(frozen=True)
class Prediction:
    labels: np.ndarray  # int32; -1 for a row with no known item
    scores: np.ndarray  # DeltaAdd, or the probability where a mixture formed the clusters; NaN for -1
    unseen: np.ndarray  # each row's items that no cluster holds, which were left out


def predict(ranks: Ranks, run: Run | None, dataset: Dataset | None) -> Prediction | None:
    """Collective. Only the root passes the run and the data, read with its codebook, and gets a result."""
    raise NotImplementedError
