import math

import numpy as np
import plain_methods as plain
import pytest
from cases import job
from hypothesis import given
from hypothesis import strategies as st
from plain_methods import N_ITEMS, baskets, labelled_baskets, packed

from mpiclope.core.errors import InputError
from mpiclope.data.histograms import Histograms
from mpiclope.methods.likelihood import Membership, Sample, mixture_of
from mpiclope.methods.regrouping import Regrouping, regroup
from mpiclope.methods.trials import Fold

COLUMNS = np.array([0, 0, 0, 1, 1, 2, 3, 4, 4], np.int32)  # items 5 and 6 have a column to themselves


def check_scores(mixture, rows, shares, new_rows, binary):
    held = [{item for part, row in zip(parts, rows, strict=True) if part for item in row} for parts in shares]
    fitted, overall = plain.model(rows, shares)
    scores = mixture.score(packed(new_rows), summed=True)
    for n, row in enumerate(new_rows):
        expected = [
            math.log(share) + plain.log_chance(row, rates, own & binary) - plain.log_chance(row, overall)
            for (share, rates), own in zip(fitted, held, strict=True)
        ]
        assert scores.top[n] == pytest.approx(max(expected), abs=1e-4)
        assert expected[scores.best[n]] == pytest.approx(max(expected), abs=1e-4)
        assert scores.total[n] == pytest.approx(sum(math.exp(s - max(expected)) for s in expected), abs=1e-4)
        if len(expected) > 1:
            assert scores.second[n] != scores.best[n]
            assert expected[scores.second[n]] == pytest.approx(sorted(expected)[-2], abs=1e-4)


@given(labelled_baskets(), baskets, st.integers(0, 99))
def test_scores_of_shared_rows_are_the_plain_ones(labelled, new_rows, seed):
    rows, best = labelled
    rng, count = np.random.default_rng(seed), best.max() + 1
    members = Membership(
        best, rng.integers(count, size=len(rows), dtype=np.int32), rng.choice([0, 0.3], len(rows))
    )
    shares = [(best == n) * (1 - members.doubt) + (members.second == n) * members.doubt for n in range(count)]
    check_scores(
        Sample(packed(rows, item_columns=COLUMNS)).count(members, count).mixture(),
        rows,
        shares,
        new_rows,
        {5, 6},
    )


@given(labelled_baskets(), baskets)
def test_histograms_alone_give_the_mixture(labelled, new_rows):
    rows, labels = labelled
    check_scores(
        mixture_of(Histograms.of(packed(rows), labels), N_ITEMS),
        rows,
        plain.wholly(labels),
        new_rows,
        set(range(N_ITEMS)),
    )


@given(labelled_baskets(), baskets)
def test_held_out_bits_are_the_plain_ones(labelled, held_out):
    rows, labels = labelled
    savings = Fold(np.arange(len(rows)), Sample(packed(rows)), packed(held_out)).savings(labels)
    assert savings == pytest.approx([plain.bits_saved(rows, labels, row) for row in held_out], abs=1e-4)


@given(labelled_baskets())
def test_merge_losses_are_the_plain_ones(labelled):
    rows, labels = labelled
    pairs, found = np.array(np.triu_indices(labels.max() + 1, 1)), plain.clusters(rows, labels)
    expected = [
        sum(plain.log_likelihood(found[n], len(rows)) for n in (one, other))
        - plain.log_likelihood(found[one] + found[other], len(rows))
        for one, other in pairs.T
    ]
    search = Regrouping(Sample(packed(rows)), np.random.default_rng(0))
    assert search.merge_losses(labels, pairs) == pytest.approx(expected, abs=1e-9)


@given(labelled_baskets(), st.data())
def test_any_possible_count_is_met_and_predicted(labelled, data):
    rows, start = labelled
    count = data.draw(st.integers(1, len(set(rows))) | st.just(len(set(rows))))
    labels, mixture = regroup(job(packed([(), *rows])), np.append(np.int32(-1), start), count, seed=0)
    assert labels.dtype == np.int32
    assert list(dict.fromkeys(labels)) == list(range(-1, count))
    backwards = packed([[], *(list(row)[::-1] for row in rows)])
    assert mixture.assign(backwards)[0].tolist() == labels.tolist()


def test_more_clusters_than_different_rows_are_refused():
    with pytest.raises(InputError, match="cannot form 3 clusters from 2 different rows"):
        regroup(job(packed([[0, 1], [1, 0], [2], [2]])), np.zeros(4, np.int32), 3, seed=0)


def test_a_rare_row_outside_the_sample_still_makes_up_the_count():
    rows = [range(50)] * 40_000 + [range(1, 51), range(2, 52), range(3, 53)]
    labels, _ = regroup(job(packed(rows, 53)), np.zeros(len(rows), np.int32), 4, seed=0)
    assert np.bincount(labels).tolist() == [40_000, 1, 1, 1]


def test_unknown_items_are_ignored():
    _, mixture = regroup(job(packed([[0, 1]] * 5 + [[2, 3]] * 5, 4)), np.zeros(10, np.int32), 2, seed=0)
    labels, probabilities = mixture.assign(packed([[3], [3, 7], [7], [], [0]]))
    assert labels.tolist() == [1, 1, -1, -1, 0]
    assert 0.5 < probabilities[0] == probabilities[1] < 1
    assert np.isnan(probabilities[2:4]).all()
