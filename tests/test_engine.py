"""The engine on one process, label for label against the plain CLOPE."""

import itertools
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
    noisy_table,
    repulsions,
    tables,
    ways,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from mpiclope import InputError, driver, generate
from mpiclope.core.mpi import Ranks
from mpiclope.data.packed import PackedTable, Packing
from mpiclope.engine.choice import Pauses
from mpiclope.engine.layouts import BasketLayout, Contents, TableLayout, WeightedLayout, layout_for
from mpiclope.engine.windows import Windows
from mpiclope.kernels.steps import SPARED
from mpiclope.options.fit import Settings

each_layout = pytest.mark.parametrize("layout", LAYOUTS)
unweighted_layouts = pytest.mark.parametrize("layout", [TableLayout, BasketLayout])
_N_COMMON = "mpiclope.kernels.basket_index._n_common"


def asked(layout, repulsion, **more):
    return Settings(repulsion, weights="entropy" if layout is WeightedLayout else None, max_passes=12, **more)


@each_layout
@settings(max_examples=200)
@given(
    data=st.data(),
    r=repulsions,
    way=ways | st.just({}),
    block_rows=st.sampled_from([7, 30, None]),
    shuffle=st.booleans(),
)
def test_labels_are_the_plain_ones(layout, data, r, way, block_rows, shuffle):
    with forced(layout, block_rows):
        check(Ranks(), data.draw(cases(layout)), asked(layout, r, shuffle=shuffle, seed=5, **way))


@each_layout
@settings(max_examples=25)
@given(data=st.data(), r=repulsions, way=ways | st.just({}))
def test_a_given_clustering_is_refined(layout, data, r, way):
    case = data.draw(cases(layout))
    start = data.draw(st.lists(st.integers(-1, 9), min_size=len(case.rows), max_size=len(case.rows)))
    with forced(layout, 20):
        check(Ranks(), case, asked(layout, r, **way), start)


@settings(max_examples=20)
@given(
    case=tables,
    r=repulsions,
    method=st.sampled_from(
        [
            {"method": "p-clope", "blocks": 3},
            {"method": "rw-clope", "replicas": 2},
            {"replicas": 3, "seed": 9},
        ]
    ),
)
def test_replicas_keep_the_best_order(case, r, method):
    check(Ranks(), case, Settings(r, max_passes=4, **method))


@unweighted_layouts
@pytest.mark.parametrize("r", [1.3, 2.0])
def test_very_long_rows(layout, r):
    """Their budgets pass the 255 that the table index can count to."""
    with forced(layout):
        check(Ranks(), noisy_baskets(1, 24, 4000, 2500, 5, 0.2), Settings(r))


@settings(max_examples=150)
@given(
    case=cases(BasketLayout),
    r=repulsions,
    n_common=st.sampled_from([0, 2, 6, 30, 200]),
    way=ways,
    block_rows=st.sampled_from([7, None]),
)
def test_any_split_into_common_and_rare_items_gives_the_plain_labels(case, r, n_common, way, block_rows):
    with forced(BasketLayout, block_rows), patch(_N_COMMON, return_value=n_common):
        check(Ranks(), case, asked(BasketLayout, r, **way))


@pytest.mark.parametrize("n_common", [0, 40, 1500])
@pytest.mark.parametrize("length", [15, 16, 40, 1200])
def test_basket_counters_have_digits_for_any_length(length, n_common):
    with forced(BasketLayout, 10), patch(_N_COMMON, return_value=n_common):
        check(Ranks(), noisy_baskets(2, 30, 3 * length, length, 5, 0.3), Settings(1.3))


def test_tallies_are_cleared_before_they_overflow():
    """The rows bring some 100,000 rare items to tallies of 16 bits."""
    with forced(BasketLayout), patch(_N_COMMON, return_value=0):
        check(Ranks(), noisy_baskets(3, 60, 3000, 1500, 4, 0.2), Settings(1.5))


def test_rows_too_long_for_tallies_of_16_bits():
    rows = [list(range(first, first + 70_000)) for first in (0, 90_000, 100, 90_200)]
    with forced(BasketLayout), patch(_N_COMMON, return_value=0):
        assert len(set(check(Ranks(), Case(rows, 170_000), Settings(2.0)).labels)) == 2


def test_the_basket_index_follows_clusters_that_widen():
    """With no new slots, the index is rebuilt with more lines, and hash tables gain their bits."""
    with forced(BasketLayout, 10), patch("mpiclope.kernels.basket_index._FEWEST_COMMON", 0):
        check(Ranks(), noisy_baskets(4, 150, 3000, 12, 6, 0.4), Settings(1.05))


@unweighted_layouts
@pytest.mark.parametrize("rows", [[[]], [[], []], [[0]], [[0, 1]] * 9, [[], [0], [], [0]]])
def test_degenerate_inputs(layout, rows):
    with forced(layout):
        check(Ranks(), Case(rows, 2), Settings(2.0))


@pytest.mark.parametrize(
    ("transactions", "r"),
    [
        (generate.letters(4000), 3.0),
        (generate.census_like(3000, groups=900), 3.1),
        (generate.baskets(4000, items=1500), 1.5),
        (generate.baskets(4000, items=600, length=4), 1.15),
        (generate.baskets(2500, items=3000, length=40), 1.6),
        (noisy_table(3, 3000, 12, 4, 300, 0.3, 0.15).transactions, 2.0),
        (noisy_table(4, 1200, 400, 6, 700, 0.1, 0.2).transactions, 3.0),
    ],
)
def test_indexes_agree_on_thousands_of_clusters(transactions, r):
    """Too large for the plain CLOPE, but the two indexes prune in different ways."""
    found = []
    for layout in TableLayout, BasketLayout:
        for way in {}, {"window": 300}, {"distribute": "rows", "window": 700}:
            with forced(layout, 900):
                found.append(driver.cluster(job(transactions), Settings(r, **way)).labels.tolist())
    assert found == [found[0]] * 6


@settings(max_examples=3)
@given(
    seed=st.integers(0, 999),
    missing=st.sampled_from([0.2, 0]),
    pauses=st.lists(st.booleans(), max_size=3),
)
def test_a_lone_rank_that_sifts_in_windows_gives_the_plain_labels(seed, missing, pauses):
    """An index sifts only once it has over 256 members. Missing cells give the rows several bands."""
    pausing, spared, decide = itertools.cycle([False, *pauses]), [], Windows.decide
    losing = itertools.cycle([False, True])

    def counted(windows, *block):
        moves = decide(windows, *block)
        spared.append(windows._shard.effort[SPARED])
        return moves

    with (
        forced(TableLayout, 70),
        patch("mpiclope.engine.choice._FEWEST_ROWS_TO_SIFT", 0),
        patch("mpiclope.engine.ways.FEWEST_TO_SIFT", 100),
        patch.object(Pauses, "is_on", lambda _: next(pausing)),
        patch.object(Pauses, "have_lost", property(lambda _: next(losing))),
        patch.object(Windows, "decide", counted),
    ):
        check(Ranks(), noisy_table(seed, 450, 8, 9, 500, 0.1, missing), Settings(4.0, max_passes=2))
    assert sum(spared) > 0


@pytest.mark.parametrize("window", [None, 40, 3000])
@pytest.mark.parametrize(
    ("transactions", "r"),
    [
        (generate.census_like(9000, columns=10, groups=30), 2.6),
        (generate.baskets(12_000, items=3000, groups=20), 1.2),
    ],
)
def test_dealt_rows_agree_on_large_clusters(transactions, r, window):
    """Their counts pass a byte, and most moves leave their budgets alone."""
    with forced(layout_for(job(transactions), weighted=False), 4000):
        dealt = driver.cluster(job(transactions), Settings(r, distribute="rows", window=window))
    assert np.bincount(dealt.labels).max() > 256
    assert dealt.labels.tolist() == driver.cluster(job(transactions), Settings(r)).labels.tolist()


@pytest.mark.parametrize("size", [255, 256, 257, 513])
def test_table_counts_carry_past_a_byte_and_back(size):
    """One cluster is given two kinds of row, and its counts fall to 0 as one kind leaves."""
    rows = [[0, 1, 2]] * size + [[3, 4, 5, 6]] * (size + 300)
    start = [0] * (2 * size) + [1] * 300
    with forced(TableLayout):
        assert check(Ranks(), Case(rows[::-1], 7), Settings(3.0), start[::-1]).passes[0].moves >= size
        check(Ranks(), Case(rows, 7), Settings(1.0))


def test_ages_are_renumbered_before_they_overflow():
    with forced(TableLayout, 10), patch("mpiclope.driver._LAST_VISIT", 70):
        clustering = check(Ranks(), noisy_table(0, 60, 5, 3, 8, 0.3, 0), Settings(2.6))
    assert len(clustering.passes) > 2


def test_a_reached_cap_is_reported():
    case = noisy_table(0, 60, 5, 3, 8, 0.3, 0)
    assert not check(Ranks(), case, Settings(2.6, max_passes=2)).converged
    assert check(Ranks(), case, Settings(2.6)).converged


@given(case=tables, first=st.integers(0, 9), n_words=st.sampled_from([1, 3, 384]))
def test_a_packed_table_is_encoded_as_its_rows_are(case, first, n_words):
    rows = case.transactions
    packed, block = PackedTable.of(Packing(rows.item_columns), rows), slice(min(first, len(rows)), None)
    layout = TableLayout(Contents.of(job(rows)), 2.0)
    with patch("mpiclope.engine.layouts._MARKED_WORDS", n_words):
        np.testing.assert_equal(layout.encode_block(packed, block), layout.encode(rows[block]))


def test_the_layout_follows_the_data():
    assert layout_for(job(generate.census_like(100)), weighted=False) is TableLayout
    assert layout_for(job(generate.baskets(2000)), weighted=False) is BasketLayout
    with pytest.raises(InputError, match="baskets have no columns"):
        layout_for(job(generate.baskets(10)), weighted=True)
