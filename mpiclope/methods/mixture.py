"""Clusters as a mixture of item distributions, which assigns rows by likelihood."""

from dataclasses import dataclass

import numpy as np

from mpiclope.transactions import Transactions


@dataclass(frozen=True)
class Mixture:
    """Every field is an array, so `Mixture(**vars(mixture))` goes through any store."""

    def assign(self, transactions: Transactions) -> tuple[np.ndarray, np.ndarray]:
        """Each row's likeliest cluster (int32, -1 with no known item) and its probability."""
        raise NotImplementedError
