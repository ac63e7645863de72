"""Compiles the kernels before the tests start, or both test workers would compile each of them.

The two halves have only small kernels in common, so they run side by side.
"""

from concurrent.futures import ProcessPoolExecutor

import numpy as np

from mpiclope import CLOPE, driver, generate
from mpiclope.core.mpi import Ranks
from mpiclope.data.rows import JobRows
from mpiclope.kmeans import lloyd
from mpiclope.methods import stages
from mpiclope.options.fit import Settings
from mpiclope.options.kmeans import ALGORITHMS, KMeansSettings


def engine(*ways):
    table, baskets = generate.census_like(10), generate.baskets(10)
    for transactions, weights in (table, None), (baskets, None), (table, "entropy"):
        for way in ways:
            driver.warm_up(JobRows.of(Ranks(), transactions), Settings(2, distribute=way, weights=weights))


def the_rest():
    engine("auto", "clusters")
    rows = [["a", "b"], ["a", "c"]]
    for weights in None, "entropy":
        CLOPE(2, weights=weights).fit(rows).predict(rows)
    for settings in Settings(), Settings(2, polish=True):
        stages.warm_up(settings)
    for algorithm in ALGORITHMS:
        lloyd.cluster(Ranks(), np.eye(2), KMeansSettings(2, algorithm=algorithm))


if __name__ == "__main__":
    with ProcessPoolExecutor(2) as pool:
        for half in pool.submit(engine, "rows"), pool.submit(the_rest):
            half.result()
