import numpy as np
import plain_methods as plain
import pytest
from cases import job
from hypothesis import given
from hypothesis import strategies as st
from plain_methods import baskets, labelled_baskets, packed

from mpiclope.methods.reshaping import Reshaping
from mpiclope.methods.search import search
from mpiclope.options.fit import Settings

repulsions = st.sampled_from([0.8, 1.0, 1.5, 2.0, 2.6, 4.0])


def total(found, repulsion):
    return sum(plain.worth(cluster, repulsion) for cluster in found)


@given(baskets, repulsions)
def test_no_merge_or_split_helps_afterwards(rows, repulsion):
    before, after = (
        search(job(packed([(), *rows])), Settings(repulsion, polish=polish)).clustering
        for polish in (False, True)
    )
    assert list(dict.fromkeys(after.labels)) == list(range(-1, len(after.ages)))
    found = plain.clusters(rows, after.labels[1:])
    assert after.profit == pytest.approx(total(found, repulsion) / len(rows))
    assert after.profit >= before.profit
    assert plain.best_merge(found, repulsion) < 1e-9
    assert max(plain.best_split(cluster, repulsion) for cluster in found) < 1e-9


@given(labelled_baskets(most=5), repulsions)
def test_a_round_gains_at_least_the_best_merge(labelled, repulsion):
    rows, labels = labelled
    before = plain.clusters(rows, labels)
    improved = Reshaping(packed(rows), repulsion).improved(labels)
    after = before if improved is None else plain.clusters(rows, improved)
    best = plain.best_merge([cluster for cluster in before if len(cluster) > 1], repulsion)
    assert total(after, repulsion) - total(before, repulsion) >= max(best, 0) - 1e-9


@given(baskets, repulsions)
def test_a_split_takes_the_best_item(rows, repulsion):
    rows = rows * 2  # no lone row, which is left to the refining passes
    labels = Reshaping(packed(rows), repulsion).improved(np.zeros(len(rows), np.int32))
    after = [rows] if labels is None else plain.clusters(rows, labels)
    gain = total(after, repulsion) - plain.worth(rows, repulsion)
    assert gain == pytest.approx(max(plain.best_split(rows, repulsion), 0), abs=1e-9)
