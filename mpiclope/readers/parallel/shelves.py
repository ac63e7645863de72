"""Sorts objects into buckets across ranks, and keeps them within each rank's memory meanwhile."""

import pickle
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from mpiclope.core.memory import Memory
from mpiclope.core.mpi import Ranks


class Shelved:
    """An object as bytes, which may be in a scratch file."""

    def __init__(self, memory: Memory, value: Any) -> None:
        self.data = memory.keep(np.frombuffer(pickle.dumps(value, 5), np.uint8))

    def taken(self) -> Any:
        return pickle.loads(self.data.data)


def sorted_out(ranks: Ranks, turns: Iterable[dict[int, Shelved]], n_buckets: int) -> Iterator[list[Any]]:
    """Collective. In each of as many turns, a rank hands in objects by their buckets.

    The ranks own equal runs of the buckets. The result is local: the objects of each own bucket that has any.
    """
    buckets = defaultdict(list)
    for turn in turns:
        hands: list[dict[int, Shelved]] = [{} for _ in range(ranks.size)]
        for bucket, shelved in turn.items():
            hands[bucket * ranks.size // n_buckets][bucket] = shelved
        for sender, hand in enumerate(ranks.alltoall(hands)):
            for bucket, shelved in hand.items():
                if sender != ranks.rank:
                    shelved.data = ranks.memory.keep(shelved.data)
                buckets[bucket].append(shelved)
        ranks.memory.trim()

    def emptied(bucket: int) -> list[Any]:
        ranks.memory.trim()
        return [shelved.taken() for shelved in buckets.pop(bucket)]

    return map(emptied, sorted(buckets))
