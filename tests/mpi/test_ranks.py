"""The engine on several ranks, label for label against the plain CLOPE. Every rank runs every test."""

from unittest.mock import patch

import numpy as np
import pytest
from cases import LAYOUTS, cases, check, forced, job, repulsions, tables
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from mpiclope import driver, generate
from mpiclope.core import mpi
from mpiclope.engine.layouts import WeightedLayout
from mpiclope.options.fit import Settings
from mpiclope.partition import Partition

pytestmark = pytest.mark.mpi
no_shrinking = settings(phases=[Phase.generate])  # its time limit would differ between ranks


@pytest.fixture(scope="module")
def ranks():
    return mpi.world()


@pytest.mark.parametrize("layout", LAYOUTS)
@settings(no_shrinking, max_examples=25)
@given(
    data=st.data(),
    r=repulsions,
    window=st.sampled_from([16, 4, 1000, 1, None]),
    block_rows=st.sampled_from([24, None]),
)
def test_labels_are_the_plain_ones(ranks, layout, data, r, window, block_rows):
    weights = "entropy" if layout is WeightedLayout else None
    with (
        forced(layout, block_rows),
        patch.multiple("mpiclope.engine.pacing", _WORTH_SHARING=1, _FEWEST_ROWS=1),
    ):
        check(ranks, data.draw(cases(layout)), Settings(r, window=window, weights=weights, max_passes=8))


@settings(no_shrinking, max_examples=10)
@given(
    case=tables,
    r=repulsions,
    method=st.sampled_from([{"method": "rw-clope", "replicas": 2}, {"method": "p-clope", "blocks": 3}]),
    window=st.sampled_from([8, None]),
)
def test_replicas_on_groups_of_ranks(ranks, case, r, method, window):
    check(ranks, case, Settings(r, max_passes=3, window=window, **method))


@pytest.mark.parametrize(
    ("transactions", "r"), [(generate.census_like(6000), 3.1), (generate.baskets(6000), 1.6)]
)
def test_clusters_are_spread_evenly_and_agree_with_one_process(ranks, transactions, r):
    alone = driver.cluster(job(transactions), Settings(r))
    ranks.collectives.clear()
    shared = driver.cluster(job(transactions, ranks), Settings(r, window=500))
    assert ranks.broadcast_object(np.array_equal(shared.labels, alone.labels))
    assert (shared.profit, shared.ages.tolist()) == (alone.profit, alone.ages.tolist())
    assert max(shared.clusters_held) <= 1.1 * min(shared.clusters_held)
    assert ranks.collectives["maxloc"] > 0


def test_a_window_of_one_is_one_maxloc_a_visit(ranks):
    ranks.collectives.clear()
    clustering = driver.cluster(job(generate.letters(50), ranks), Settings(3, window=1))
    assert ranks.collectives["maxloc"] == 50 * len(clustering.passes)


def test_clusters_are_dealt_anew_when_one_rank_loses_its_own(ranks):
    """The root's clusters are each half of a pair of equal rows, and so empty into their twins."""
    size, rows = ranks.size, generate.census_like(40 * ranks.size, groups=10**4)
    twins = np.arange(len(rows))
    twins[::size] += size > 1
    transactions = rows[twins]
    loads, visit = [], Partition.visit

    def watched(partition, *block):
        moves = visit(partition, *block)
        loads.append(partition.loads.copy())
        return moves

    with patch.object(Partition, "visit", watched):
        start = np.arange(len(rows) * ranks.is_root)
        driver.cluster(job(transactions, ranks), Settings(6, window=16), start=start)
    assert loads[0][0] < 5 or size == 1
    assert np.ptp(loads[-1]) <= 2
