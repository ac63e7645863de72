from dataclasses import astuple

import numpy as np
import pytest
from cases import job
from plain_methods import planted

from mpiclope import generate
from mpiclope.core.errors import InputError
from mpiclope.core.mpi import world
from mpiclope.data.dataset import Dataset
from mpiclope.methods.search import search
from mpiclope.methods.sweep import sweep
from mpiclope.options.fit import Settings

pytestmark = pytest.mark.mpi
INPUTS = {"table": planted(500, 4)[0], "baskets": generate.baskets(500, items=300, groups=5)}


@pytest.mark.parametrize("name", INPUTS)
@pytest.mark.parametrize(
    "settings", [Settings(), Settings(n_clusters=3, shuffle=True), Settings(2.0, polish=True, window=64)]
)
@pytest.mark.parametrize("spread", ["root", "uneven"])
def test_ranks_change_no_outcome(name, settings, spread):
    check_as_alone(INPUTS[name], settings, spread)


@pytest.mark.parametrize(
    ("settings", "scale"), [(Settings(2), 1), (Settings(n_clusters=3), 50), (Settings(), 0.3)]
)
def test_ranks_change_nothing_with_weights(settings, scale):
    """Scaled by 50, the counts stand for more rows than a sample takes."""
    check_as_alone(INPUTS["table"], settings, "uneven", scale * (np.arange(500.0) % 5))


def test_ranks_change_no_tree_of_clopes_own_clusters():
    assert (
        check_as_alone(generate.census_like(4000, columns=30, groups=700), Settings(), "even").mixture is None
    )


def test_ranks_change_nothing_for_more_clusters_than_can_share_rows():
    check_as_alone(INPUTS["table"], Settings(2, n_clusters=260), "uneven")


def check_as_alone(transactions, settings, spread, weights=None):
    alone, rows = search(job(transactions), settings, weights), job(transactions, world(), spread)
    own = slice(rows.first, rows.first + len(rows.own))
    outcome = search(rows, settings, None if weights is None else weights[own])
    assert outcome.clustering.labels.tolist() == alone.clustering.labels[own].tolist()
    assert (outcome.settings, outcome.notes) == (alone.settings, alone.notes)
    assert outcome.clustering.profit == pytest.approx(alone.clustering.profit)
    for part in "mixture", "tree", "histograms":
        ours, theirs = getattr(outcome, part), getattr(alone, part)
        np.testing.assert_equal(ours and astuple(ours), theirs and astuple(theirs))
    return outcome


@pytest.mark.parametrize("count", [11, 21])
def test_every_rank_hears_of_too_few_rows(count):
    ranks, twice = world(), INPUTS["table"][np.arange(20) // 2]
    with pytest.raises(InputError, match="cannot form") as raised:
        search(job(twice, ranks), Settings(n_clusters=count))
    assert raised.value.agreed


@pytest.mark.parametrize("repulsions", [[2.0], [1.5, 2.0, 2.5, 3.0, 3.5]])
def test_ranks_change_no_sweep(repulsions):
    about, rows = Dataset.of(INPUTS["table"]).description, job(INPUTS["table"], world(), "uneven")
    result, labels = sweep(rows, about, Settings(window=64), repulsions, 1)
    alone, labels_alone = sweep(job(INPUTS["table"]), about, Settings(), repulsions, 1)
    assert np.array_equal(labels, np.array(labels_alone)[:, rows.first :][:, : len(rows.own)])
    np.testing.assert_allclose(np.array(result.points)[:, :-1], np.array(alone.points)[:, :-1])
