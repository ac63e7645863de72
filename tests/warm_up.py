"""Compiles the kernels before the tests start, or both test workers would compile each of them.

The two halves share next to no kernel, so they run side by side.
"""

from concurrent.futures import ProcessPoolExecutor

import numpy as np

import mpiclope
from mpiclope import driver, generate
from mpiclope.methods import steps
from mpiclope.mpi import Ranks
from mpiclope.settings import Settings


def engine():
    table, baskets = generate.census_like(10), generate.baskets(10)
    for transactions, weights in (table, None), (baskets, None), (table, "entropy"):
        for window in None, 2:
            driver.warm_up(Ranks(), transactions, Settings(2, window=window, weights=weights))


def the_rest():
    for settings in Settings(), Settings(2, polish=True):
        steps.warm_up(settings)
    for dimensions in 2, 30:  # with a tree, and without
        mpiclope.KMeans(50).fit(np.random.default_rng(0).normal(size=(20_000, dimensions)))


if __name__ == "__main__":
    with ProcessPoolExecutor(2) as pool:
        for half in pool.submit(engine), pool.submit(the_rest):
            half.result()
