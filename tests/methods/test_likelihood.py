import itertools
import math

import numpy as np
import plain_methods as plain
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain_methods import N_ITEMS, baskets, labelled_baskets, packed

from mpiclope.data.histograms import Histograms
from mpiclope.data.likelihood import mixture_of
from mpiclope.data.quality import Curve, Gain
from mpiclope.data.tree import level
from mpiclope.methods.hierarchy import curve_of, matches, merges_of, node_scores
from mpiclope.methods.membership import Effort, Membership
from mpiclope.methods.sample import Draw, Sample

COLUMNS = np.array([0, 0, 0, 1, 1, 2, 3, 4, 4], np.int32)  # items 5 and 6 have a column to themselves
BLOCKS = "aaabb--cc"
layouts = st.sampled_from([(None, "-" * N_ITEMS), (COLUMNS, BLOCKS)])


def as_cells(rows):
    """With one value at most in each column."""
    return [set({COLUMNS[item]: item for item in row}.values()) for row in rows]


def sample_of(rows, new_rows=(), columns=COLUMNS):
    every = packed([*rows, *new_rows], item_columns=columns)
    numbers = np.arange(len(every))
    return Sample(Draw(numbers, every, np.ones(len(every)), numbers, numbers, 3), numbers[: len(rows)])


@given(labelled_baskets(), baskets, layouts)
def test_a_mixture_gives_the_plain_chances(labelled, new_rows, layout):
    (rows, labels), (columns, blocks) = labelled, layout
    mixture, shares = mixture_of(Histograms.of(packed(rows), labels), N_ITEMS, columns), plain.wholly(labels)
    joint = np.array([plain.joint_chances(row, rows, shares, blocks) for row in new_rows])
    expected = joint / joint.sum(1, keepdims=True)
    assert mixture.probabilities(packed(new_rows)) == pytest.approx(expected, abs=1e-3)
    found, probabilities = mixture.assign(packed(new_rows))
    assert probabilities == pytest.approx(expected.max(1), abs=1e-3)
    assert probabilities == pytest.approx(expected[np.arange(len(found)), found], abs=1e-3)
    saved = [plain.bits_saved(row, rows, shares, blocks) for row in new_rows]
    assert mixture.savings(packed(new_rows)) == pytest.approx(saved, abs=1e-3)


def test_unknown_items_are_ignored():
    rows = packed([[0, 1]] * 5 + [[2, 3]] * 5, 4)
    mixture = mixture_of(Histograms.of(rows, np.repeat(np.int32([0, 1]), 5)), 4)
    labels, probabilities = mixture.assign(packed([[3], [3, 7], [7], [], [0]]))
    assert labels.tolist() == [1, 1, -1, -1, 0]
    assert 0.5 < probabilities[0] == probabilities[1] < 1
    assert np.isnan(probabilities[2:4]).all()


@given(labelled_baskets(most=20))
def test_a_sweep_shares_each_row_out_by_what_the_others_say(labelled):
    rows, labels = [row - {5, 6} for row in as_cells(labelled[0])] * 2, np.tile(labelled[1], 2)
    sample, shares = sample_of(rows), np.array(plain.wholly(labels))
    members = Membership.of_labels(sample, labels)
    members.settled(Effort(), 1)
    for t, row in enumerate(rows):
        shares[:, t], joint = 0, []
        for parts in shares:
            joint.append(parts.sum() + 1)
            for item in row:
                rivals = {other for each in rows for other in each if BLOCKS[other] == BLOCKS[item]}
                has_item, has_any = (
                    np.array([bool(some & each) for each in rows]) for some in ({item}, rivals)
                )
                prior = len(rivals) / 2 * (has_item.sum() - 1) / has_any.sum()
                joint[-1] *= (parts @ has_item + prior) / (parts @ has_any + len(rivals) / 2)
        shares[:, t] = np.array(joint) / sum(joint)
    assert members.counts().sizes == pytest.approx(shares.sum(1), abs=0.02)


@given(labelled_baskets(), baskets)
def test_each_level_of_a_tree_saves_the_plain_bits(labelled, held_out):
    rows, labels, held_out = as_cells(labelled[0]) * 2, np.tile(labelled[1], 2), as_cells(held_out)
    sample = sample_of(rows, held_out)
    merges, coded = merges_of(sample, labels), sample.code(len(rows) + np.arange(len(held_out)))
    scores, members = node_scores(sample, labels, merges, coded), Membership.of_labels(sample, labels)
    assert np.hstack((members.scores(coded), members.merged_scores(coded, merges))) == pytest.approx(scores)
    curve, by_size = curve_of(sample, coded, scores, merges), sample.saved_by_size(coded)
    assert curve.gains[0] == Gain(0, 0)
    for n_merges in range(len(merges)):
        shares = plain.wholly(level(merges[:n_merges], len(merges) + 1)[0][labels])
        saved = [plain.bits_saved(row, rows, shares, BLOCKS) for row in held_out] - by_size
        gain = curve.gains[len(merges) - n_merges]
        assert (gain.bits, gain.error) == pytest.approx(
            (saved.mean(), saved.std() / len(saved) ** 0.5), abs=1e-3
        )


@given(labelled_baskets())
def test_each_merge_loses_the_least(labelled):
    rows, labels = labelled[0] * 2, np.tile(labelled[1], 2)
    overall = np.bincount([item for row in rows for item in row], minlength=N_ITEMS)
    priors = np.count_nonzero(overall) / 2 * overall / overall.sum()

    def fit(cluster):
        counts = np.bincount([item for row in cluster for item in row], minlength=N_ITEMS)
        items = sum(n * math.log(n - 1 + prior) for n, prior in zip(counts, priors, strict=True) if n)
        return (
            items
            - counts.sum() * math.log(counts.sum() - 1 + priors.sum())
            + len(cluster) * math.log(len(cluster))
        )

    nodes = dict(enumerate(plain.clusters(rows, labels)))
    for node, pair in enumerate(merges_of(sample_of(rows, columns=None), labels).tolist(), len(nodes)):
        least = min(fit(a) + fit(b) - fit(a + b) for a, b in itertools.combinations(nodes.values(), 2))
        a, b = map(nodes.pop, pair)
        assert fit(a) + fit(b) - fit(a + b) == pytest.approx(least, abs=1e-2)
        nodes[node] = a + b


@given(labelled_baskets(), st.integers(0, 99))
def test_each_node_gets_its_best_jaccard_index(labelled, seed):
    rows, labels = labelled
    theirs = np.unique(np.random.default_rng(seed).integers(4, size=len(rows)), return_inverse=True)[1]
    trees, nodes = [(own, merges_of(sample_of(rows, columns=None), own)) for own in (labels, theirs)], []
    for own, merges in trees:
        nodes.append([set(np.flatnonzero(own == leaf)) for leaf in range(own.max() + 1)])
        for one, other in merges:
            nodes[-1].append(nodes[-1][one] | nodes[-1][other])
    expected = [max(len(a & b) / len(a | b) for b in nodes[1]) for a in nodes[0]]
    assert matches(*trees[0], *trees[1], np.ones(len(rows))) == pytest.approx(expected)


def test_twice_the_clusters_must_save_a_tenth_more():
    def best(*gains):
        return Curve.of(np.tile(gains, (2, 1)), np.ones(2)).best()[0]

    assert (best(0, 10, 10, 10.9), best(0, 10, 10, 11.1), best(0, 0.004, -1)) == (2, 4, 1)
    assert Curve.of(np.array([[0, 5.0], [0, -1]]), np.ones(2)).best() == (1, 0)
