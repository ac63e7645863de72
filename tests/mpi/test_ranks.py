"""The engine on several ranks, label for label against the plain CLOPE. Every rank runs every test."""

import itertools
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import pytest
from cases import (
    LAYOUTS,
    Case,
    cases,
    check,
    forced,
    job,
    noisy_baskets,
    repulsions,
    spilling,
    spreads,
    tables,
    ways,
)
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from mpiclope import driver, generate
from mpiclope.core import mpi
from mpiclope.core.errors import InputError
from mpiclope.engine import choice
from mpiclope.engine.choice import Pauses, WayChoice
from mpiclope.engine.layouts import BasketLayout, TableLayout, WeightedLayout
from mpiclope.methods import replicas
from mpiclope.options.fit import Settings
from mpiclope.partition import Partition
from mpiclope.study.tape import Recorder

pytestmark = pytest.mark.mpi
no_shrinking = settings(phases=[Phase.generate])  # its time limit would differ between ranks


@pytest.fixture(scope="module")
def ranks():
    return mpi.world()


@pytest.mark.parametrize("way", ["clusters", "rows"])
@pytest.mark.parametrize("layout", LAYOUTS)
@settings(no_shrinking, max_examples=25)
@given(
    data=st.data(),
    r=repulsions,
    window=st.sampled_from([16, 4, 1000, 1, None]),
    block_rows=st.sampled_from([24, None]),
    shuffle=st.booleans(),
    memory=st.sampled_from([nullcontext, spilling]),
)
def test_labels_are_the_plain_ones(ranks, way, layout, data, r, window, block_rows, shuffle, memory):
    """The cases have ties and fewer rows than ranks, and every row moves in a first pass's windows."""
    weights = "entropy" if layout is WeightedLayout else None
    asked = Settings(r, distribute=way, window=window, weights=weights, max_passes=8, shuffle=shuffle)
    with forced(layout, block_rows), memory():
        assert check(ranks, data.draw(cases(layout)), asked, spread=data.draw(spreads)).way == way


@pytest.mark.parametrize("layout", LAYOUTS)
@settings(no_shrinking, max_examples=20)
@given(
    data=st.data(),
    r=repulsions,
    turns=st.lists(
        st.tuples(st.sampled_from(["rows", "clusters", "root"]), st.integers(1, 7)), min_size=2, max_size=4
    ),
    pauses=st.lists(st.booleans(), min_size=1, max_size=5),
)
def test_the_way_may_change_at_any_block(ranks, layout, data, r, turns, pauses):
    """From any way to any other with the ceilings kept, and in and out of pauses."""
    by_block, pausing = (
        itertools.cycle([way for way, n_blocks in turns for _ in range(n_blocks)]),
        itertools.cycle(pauses),
    )

    def after_block(choice, *_):
        choice.way = next(by_block)

    weights = "entropy" if layout is WeightedLayout else None
    with (
        forced(layout, 11),
        patch.object(WayChoice, "after_block", after_block),
        patch.object(Pauses, "is_on", lambda _: next(pausing)),
    ):
        asked = Settings(r, weights=weights, max_passes=8, shuffle=data.draw(st.booleans()))
        check(ranks, data.draw(cases(layout)), asked, spread=data.draw(spreads))


@pytest.mark.parametrize("way", ["clusters", "rows"])
@pytest.mark.parametrize("layout", [TableLayout, BasketLayout])
def test_long_rows_and_a_later_pass_in_which_every_row_moves(ranks, layout, way):
    with forced(layout, 10):
        check(ranks, noisy_baskets(1, 24, 4000, 2500, 5, 0.2), Settings(1.3, distribute=way, window=7))
        copies = Case([[0, 1, 2]] * 12 + [[3, 4, 5]] * 12, 6)
        start = [*range(2, 26), 0, 0, 1, 1]
        copies.rows += [[0, 1, 2]] * 2 + [[3, 4, 5]] * 2
        assert check(ranks, copies, Settings(2, distribute=way, window=8), start).passes[0].moves >= 24


def with_room(ranks, n_bytes):
    return patch.object(ranks.memory, "has_room_for", lambda wanted: wanted <= n_bytes)


@pytest.mark.parametrize("resumed", [False, True])
@pytest.mark.parametrize(("copies", "way"), [(2.5, "rows"), (1.5, "clusters")])
def test_auto_deals_rows_unless_the_copies_would_not_fit(ranks, copies, way, resumed):
    """A rank has room for so many copies of the clusters, and arrays double as they grow."""
    transactions = generate.census_like(3000, groups=10**4)
    alone = driver.cluster(job(transactions), Settings(3.1))
    copy = (2 * transactions.n_items + 100) * max(done.n_clusters for done in alone.passes)
    start = alone.ages[alone.labels][: len(transactions) * ranks.is_root] if resumed else None
    cheap = {
        "_DEALING": 1e-12,
        "_DEALING_A_ROW": 0,
        "_DEALING_A_BYTE": 0,
        "_FEWEST_TO_DEAL": 0,
        "_QUICK_PACE": 0,
        "_MOVE_PACE": 0,
        "_SLOW_PACE": 1,
    }
    with (
        forced(TableLayout, 500),
        patch.multiple(choice, **cheap, _MOST_ON_ROOT=2**40 * (not resumed)),
        with_room(ranks, (copies if ranks.size > 1 else 2) * copy + 10**4),
    ):
        found = driver.cluster(job(transactions, ranks), Settings(3.1), start=start)
    assert found.way == (way if ranks.size > 1 else "root")
    assert ranks.broadcast_object(np.array_equal(found.labels, alone.labels))
    assert driver.cluster(job(transactions[:2000], ranks), Settings(3.1)).way == "root"


@pytest.mark.parametrize("asked", [{}, {"distribute": "rows"}, {"replicas": 2}])
def test_every_rank_hears_that_the_clusters_do_not_fit_on_one(ranks, asked):
    rows = job(generate.census_like(3000), ranks, "even")
    with (
        with_room(ranks, 1000 if ranks.is_root else 2**40),
        pytest.raises(InputError, match=r"clusters so far do not fit .* raise --memory") as raised,
    ):
        replicas.cluster(rows, Settings(3.1, **asked))
    assert raised.value.agreed


def test_rows_that_stay_are_not_sent_again(ranks):
    transactions, recorder = generate.census_like(4000), Recorder(ranks.comm)
    ends = []
    found = driver.cluster(
        job(transactions, recorder),
        Settings(3.1, distribute="rows", window=1000),
        on_pass=lambda *_: ends.append(len(recorder.tape)),
    )
    assert found.converged
    if ranks.is_root:
        assert sum(n_bytes for *_, n_bytes in recorder.tape[ends[-2] : ends[-1]]) < 4000 * ranks.size


@settings(no_shrinking, max_examples=10)
@given(
    case=tables,
    r=repulsions,
    method=st.sampled_from([{"method": "rw-clope", "replicas": 2}, {"method": "p-clope", "blocks": 3}]),
    way=ways,
    shuffle=st.booleans(),
    spread=spreads,
)
def test_replicas_on_groups_of_ranks(ranks, case, r, method, way, shuffle, spread):
    check(ranks, case, Settings(r, max_passes=3, shuffle=shuffle, **way, **method), spread=spread)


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

    ranks.collectives.clear()
    by_rows = driver.cluster(job(transactions, ranks), Settings(r, distribute="rows"))
    assert ranks.broadcast_object(np.array_equal(by_rows.labels, alone.labels))
    assert (by_rows.profit, by_rows.ages.tolist()) == (alone.profit, alone.ages.tolist())
    assert ranks.collectives["exchange"] > 0 == ranks.collectives["maxloc"]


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
