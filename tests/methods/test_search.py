import math
import signal
from functools import cache

import numpy as np
import pytest
from cases import job
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st
from plain_methods import packed, planted

from benchmarks.methods import AGG_CLOPE, PUBLIC, public
from mpiclope import generate
from mpiclope.core.errors import InputError, Interrupted
from mpiclope.core.mpi import Ranks
from mpiclope.data.agreement import agreement
from mpiclope.engine.checkpoint import Checkpoints
from mpiclope.methods import search as methods
from mpiclope.options.fit import Settings

public = cache(public)


def search(transactions, **options):
    return methods.search(job(transactions), Settings(**options))


def check_repeatable(transactions, outcome):
    again = methods.search(job(transactions), outcome.settings)
    assert np.array_equal(again.clustering.labels, outcome.clustering.labels)
    if outcome.mixture:
        assert np.array_equal(outcome.mixture.assign(transactions)[0], outcome.clustering.labels)


def test_a_repulsion_alone_loads_no_method(python):
    script = """
import sys
from mpiclope import generate
from mpiclope.methods.search import JobRows, Settings, driver, search
search(JobRows.of(driver.Ranks(), generate.letters(50)), Settings(2))
print(*sorted(name.split(".")[2] for name in sys.modules if name.startswith("mpiclope.methods.")))"""
    assert python("-c", script).stdout.split() == ["replicas", "search"]


@pytest.mark.parametrize("groups", [2, 5, 12])
def test_the_default_finds_planted_groups(groups):
    transactions, classes = planted(2000, groups, seed=groups)
    outcome = search(transactions)
    assert len(outcome.clustering.ages) == groups
    assert agreement(outcome.clustering.labels, classes).nmi > 0.95
    assert "clusters predict held-out rows better" in outcome.notes[-2]
    assert outcome.notes[-1].endswith(" ".join(outcome.settings.options()))
    check_repeatable(transactions, outcome)


@pytest.mark.parametrize("noise", [planted(2000, 1)[0], planted(150, 1, 40)[0], generate.letters(2000)])
def test_the_default_says_when_there_are_no_groups(noise):
    assert "do NOT predict" in search(noise).notes[-2]


@examples(max_examples=40)
@given(st.lists(st.frozensets(st.integers(0, 3)), min_size=1, max_size=25), st.booleans())
def test_the_default_takes_any_tiny_input(rows, polish):
    outcome = search(packed(rows), polish=polish)
    assert (outcome.clustering.labels >= 0).tolist() == list(map(bool, rows))
    check_repeatable(packed(rows), outcome)


@pytest.mark.parametrize(
    "options",
    [
        {"repulsion": 1.0},
        {"repulsion": 9},
        {"polish": True},
        {"method": "p-clope", "blocks": 2},
        {"method": "rw-clope"},
    ],
)
def test_k_recovers_planted_groups_from_any_start(options):
    transactions, classes = planted(400, 6)
    outcome = search(transactions, n_clusters=6, **options)
    assert agreement(outcome.clustering.labels, classes).nmi > 0.95
    check_repeatable(transactions, outcome)


def test_k_above_the_rows_is_refused_before_the_fit():
    with pytest.raises(InputError, match="cannot form 3 clusters from 2 rows with items"):
        search(packed([[0], [], [1]]), n_clusters=3)


def test_one_pass_seeds_the_regrouping_of_a_large_input():
    transactions, classes = planted(20_000, 4, sharpness=1)
    outcome = search(transactions)
    assert (outcome.settings.n_clusters, len(outcome.clustering.passes)) == (4, 1)
    assert agreement(outcome.clustering.labels, classes).nmi > 0.9
    check_repeatable(transactions, outcome)


@pytest.mark.parametrize(
    ("settings", "last_pass"),
    [(Settings(), False), (Settings(n_clusters=3), False), (Settings(1.5, polish=True), True)],
)
def test_a_resumed_search_ends_as_an_unbroken_one(tmp_path, settings, last_pass):
    """The signal comes after the first pass, or after the last, when only polishing is left to heed it."""
    transactions, ranks = planted(600, 4)[0], Ranks()

    def interrupt(number, record):
        if not (last_pass and record.moves):
            signal.raise_signal(signal.SIGUSR1)

    with (
        Checkpoints(ranks, tmp_path / "saved", "", math.inf, False) as checkpoints,
        pytest.raises(Interrupted),
    ):
        methods.search(job(transactions, ranks), settings, checkpoints=checkpoints, on_pass=interrupt)
    passes = []
    with Checkpoints(ranks, tmp_path / "saved", "", math.inf, True) as checkpoints:
        hooks = {"checkpoints": checkpoints, "on_pass": lambda number, _: passes.append(number)}
        resumed = methods.search(job(transactions, ranks), settings, **hooks)
    unbroken = methods.search(job(transactions, ranks), settings)
    assert 1 not in passes
    assert np.array_equal(resumed.clustering.labels, unbroken.clustering.labels)
    assert resumed.notes == unbroken.notes


@pytest.mark.parametrize("name", PUBLIC)
def test_the_default_is_usable_on_public_data(data, name):
    labels = search(public(data, name).transactions).clustering.labels
    sizes = np.bincount(labels[labels >= 0])
    assert sizes.max() < 0.8 * sizes.sum()
    assert sizes[sizes < 5].sum() < 0.1 * sizes.sum()


@pytest.mark.parametrize(
    ("name", "best_peer"),
    [("mushroom", 0.573), ("soybean", 0.806), ("votes", 0.504), ("zoo", 0.859), ("splice", 0.53)],
)
def test_k_keeps_up_with_the_best_peer(data, name, best_peer):
    """The peers' figures are those of `python -m benchmarks.methods k --seeds 3`."""
    dataset = public(data, name)
    classes = dataset.truth.codes
    labels = search(dataset.transactions, n_clusters=classes.max() + 1).clustering.labels
    assert agreement(labels, classes).nmi >= best_peer - 0.02


@pytest.mark.parametrize(("repulsion", "published"), AGG_CLOPE.items())
def test_polish_reaches_agg_clope(data, repulsion, published):
    mushroom = public(data, "mushroom", missing="item").transactions
    assert search(mushroom, repulsion=repulsion, polish=True).clustering.profit >= published
