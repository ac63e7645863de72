"""CLOPE written straight from its definition, with no thought for speed. The kernels are held to this."""

import copy
import itertools
import math
from collections import Counter

import numpy as np


class Cluster:
    def __init__(self):
        self.size, self.counts = 0, Counter()

    def plus(self, row, step=1):
        other = Cluster()
        other.size, other.counts = self.size + step, self.counts.copy()
        other.counts.update(dict.fromkeys(row, step))
        other.counts = +other.counts
        return other


def plain_worth(r):
    return lambda c: c.counts.total() * c.size / math.pow(len(c.counts), r) if c.size else 0.0


def weighted_worth(r, item_columns):
    columns = [
        [item for item, j in enumerate(item_columns) if j == column] for column in sorted(set(item_columns))
    ]

    def worth(cluster):
        total = area = width = 0.0
        for items in columns:
            counts = [cluster.counts[item] for item in items if cluster.counts[item]]
            cells, spread = sum(counts), 0.0
            for count in counts:
                spread += count * math.log(count)
            weight = math.exp((spread - cells * math.log(cells)) / cells) if len(counts) > 1 else 1.0
            total, area, width = total + weight, area + weight * cells, width + weight * len(counts)
        return area / total * cluster.size / math.pow(width / total, r) if cluster.size else 0.0

    return worth


def one_pass(rows, order, clusters, homes, worth):
    """`clusters` is a dict from the oldest on, and `homes` holds its keys. Returns the moves."""
    moves = 0
    for t in order:
        row, home = rows[t], homes[t]
        choices = []
        if home is not None:
            choices.append((-(worth(clusters[home].plus(row, -1)) - worth(clusters[home])), home))
        choices += [(worth(c.plus(row)) - worth(c), key) for key, c in clusters.items() if key != home]
        choices.append((worth(Cluster().plus(row)), max(clusters, default=0) + 1))
        _, target = max(choices, key=lambda choice: choice[0])  # the first among equals
        if target != home:
            clusters[target] = clusters.get(target, Cluster()).plus(row)
            if home is not None:
                clusters[home] = clusters[home].plus(row, -1)
                if clusters[home].size == 0:
                    del clusters[home]
            homes[t], moves = target, moves + 1
    return moves


def replica_orders(order, settings, pass_number):
    if settings.n_shuffles:
        seeds = [[settings.seed, pass_number, replica] for replica in range(settings.n_shuffles)]
        return [np.random.default_rng(seed).permutation(order) for seed in seeds]
    blocks = np.array_split(order, settings.n_blocks or 1)
    return [np.concatenate(chosen) for chosen in itertools.permutations(blocks)]


def clope(rows, settings, item_columns=None, start=None):
    """The labels, the profit and each pass's moves."""
    r = settings.repulsion
    worth = weighted_worth(r, item_columns) if settings.weighted else plain_worth(r)
    order = np.array([t for t, row in enumerate(rows) if row], int)
    if settings.shuffle:
        order = np.random.default_rng(settings.seed).permutation(order)
    homes = [start[t] if start and start[t] >= 0 and row else None for t, row in enumerate(rows)]
    clusters = {key: Cluster() for key in sorted(set(homes) - {None})}
    for row, home in zip(rows, homes, strict=True):
        if home is not None:
            clusters[home] = clusters[home].plus(row)
    moves = []
    while not moves or (moves[-1] and len(moves) < settings.max_passes):
        results = []
        for replica in replica_orders(order, settings, len(moves)):
            state = copy.copy(clusters), copy.copy(homes)
            moved = one_pass(rows, replica, *state, worth)
            profit = np.sort([worth(c) for c in state[0].values()]).sum() / max(len(order), 1)
            results.append((profit, moved, *state))
        profit, moved, clusters, homes = max(results, key=lambda result: result[0])
        moves.append(moved)
    names = list(dict.fromkeys(home for home in homes if home is not None))
    return [-1 if home is None else names.index(home) for home in homes], profit, moves
