import math
import signal
from dataclasses import replace
from functools import cache
from unittest.mock import patch

import numpy as np
import pytest
from cases import job
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st
from plain_methods import baskets, packed, planted

from benchmarks.methods import AGG_CLOPE, public
from mpiclope import generate
from mpiclope.core.errors import InputError, Interrupted
from mpiclope.core.mpi import Ranks
from mpiclope.data.agreement import agreement
from mpiclope.engine.checkpoint import Checkpoints
from mpiclope.methods import reassigning, regrouping, trials
from mpiclope.methods import search as methods
from mpiclope.methods.choose import Choice
from mpiclope.methods.sample import Sample
from mpiclope.methods.weights import WeightedRows
from mpiclope.options.fit import Settings

public = cache(public)


def search(transactions, **options):
    return methods.search(job(transactions), Settings(**options))


def check_whole(transactions, outcome):
    """The labels are numbered as they appear, the tree is theirs, and the model or r gives them again."""
    labels, count = outcome.clustering.labels, len(outcome.clustering.ages)
    assert list(dict.fromkeys(labels[labels >= 0])) == list(range(count))
    assert outcome.tree is None or outcome.tree.is_sound(count)
    if outcome.mixture:
        assert np.array_equal(outcome.mixture.assign(transactions)[0], labels)
    else:
        assert np.array_equal(methods.search(job(transactions), outcome.settings).clustering.labels, labels)


def blanked(transactions, is_kept):
    kept = np.add.reduceat(is_kept, transactions.starts[:-1])
    return replace(transactions, starts=np.cumsum([0, *kept]), items=transactions.items[is_kept])


def independent_baskets(n_rows):
    """Of very unequal sizes, so that the popular items make up much less of the large ones."""
    rng, popularity = np.random.default_rng(0), 1 / np.arange(1, 201)
    draws = (rng.choice(200, size, p=popularity / popularity.sum()) for size in rng.geometric(1 / 15, n_rows))
    return packed(list(map(set, draws)), 200)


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
    tree = outcome.tree
    assert tree.gains[0] == 0
    assert (np.diff(tree.gains) > 0).all()
    assert tree.stability[:groups].min() > 0.9
    check_whole(transactions, outcome)


def test_the_default_finds_more_groups_than_it_starts_with():
    transactions, classes = planted(4000, 90, 30)
    assert agreement(search(transactions).clustering.labels, classes).ari > 0.97


def test_overlapping_groups_are_not_cut_up():
    transactions, classes = planted(3000, 3, 10, sharpness=0.4)
    outcome = search(transactions)
    assert len(outcome.tree) == 3
    assert agreement(outcome.clustering.labels, classes).ari > 0.4


@pytest.mark.parametrize(
    "noise", [planted(2000, 1)[0], planted(150, 1, 40)[0], generate.letters(2000), independent_baskets(3000)]
)
def test_the_default_says_when_there_are_no_groups(noise):
    outcome = search(noise)
    assert not outcome.clustering.labels.any()
    assert outcome.notes[-1].startswith("No groups were found")


def test_k_says_when_its_clusters_are_arbitrary():
    outcome = search(planted(1000, 1)[0], n_clusters=4)
    assert "do NOT predict" in outcome.notes[-1]
    assert np.median(outcome.tree.stability[:4]) < 0.6


def test_a_missing_cell_says_nothing():
    (transactions, classes), coins = planted(1500, 2, sharpness=0.2), np.arange(1500) % 2
    is_blank = (transactions.item_columns[transactions.items] < 8) & np.repeat(coins == 1, 20)
    labels = search(blanked(transactions, ~is_blank), n_clusters=2).clustering.labels
    assert agreement(labels, coins).ari < 0.01 < 0.2 < agreement(labels, classes).ari


def test_baskets_are_grouped_by_taste_and_not_by_size():
    rng = np.random.default_rng(0)
    tastes, sizes = rng.integers(2, size=1000), rng.choice([4, 40], 1000)
    odds = np.where(np.arange(400) % 2 == np.arange(2)[:, None], 0.75, 0.25) / 200
    rows = [set(rng.choice(400, size, p=odds[taste])) for taste, size in zip(tastes, sizes, strict=True)]
    labels = search(packed(rows, 400), n_clusters=2).clustering.labels
    assert agreement(labels, sizes // 40).ari < 0.01 < 0.5 < agreement(labels, tastes).ari


def test_clopes_own_clusters_are_returned_where_they_predict_best():
    transactions = generate.census_like(4000, columns=30, groups=700)
    outcome = search(transactions)
    assert outcome.mixture is None
    assert len(outcome.tree) > 500
    assert outcome.notes[-1].endswith(" ".join(outcome.settings.options()))
    assert 0 < outcome.tree.kept(50) < outcome.tree.kept(300) < 1
    assert np.median(outcome.tree.stability[: len(outcome.tree)]) > 0.9
    check_whole(transactions, outcome)


def test_the_cap_on_passes_does_not_change_the_method():
    transactions = planted(800, 4, sharpness=1)[0]
    assert np.array_equal(*(search(transactions, max_passes=n).clustering.labels for n in (100, 101)))


@examples(max_examples=40)
@given(st.lists(st.frozensets(st.integers(0, 3)), min_size=1, max_size=25), st.booleans())
def test_the_default_takes_any_tiny_input(rows, polish):
    outcome = search(packed(rows), polish=polish)
    assert (outcome.clustering.labels >= 0).tolist() == list(map(bool, rows))
    check_whole(packed(rows), outcome)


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
    check_whole(transactions, outcome)


def test_k_above_the_rows_is_refused_before_the_fit():
    with pytest.raises(InputError, match="cannot form 3 clusters from 2 rows with items"):
        search(packed([[0], [], [1]]), n_clusters=3)


@examples(max_examples=40)
@given(baskets, st.data())
def test_any_possible_count_is_met_and_predicted(rows, data):
    count = data.draw(st.integers(1, len(set(rows))) | st.just(len(set(rows))))
    outcome = search(packed([(), *rows]), n_clusters=count)
    assert len(outcome.tree) == count
    check_whole(packed([[], *(list(row)[::-1] for row in rows)]), outcome)


def test_more_clusters_than_can_share_rows():
    transactions = generate.census_like(3000, columns=20, groups=400)
    outcome = search(transactions, n_clusters=300)
    assert len(outcome.tree) == 300
    assert outcome.tree.gain(300).bits > outcome.tree.gain(30).bits > 0
    check_whole(transactions, outcome)


def test_more_clusters_than_different_rows_are_refused():
    with pytest.raises(InputError, match="cannot form 3 clusters from 2 different rows"):
        search(packed([[0, 1], [1, 0], [2], [2]]), n_clusters=3)


def test_a_rare_row_outside_the_sample_still_makes_up_the_count():
    rows = [range(50)] * 20_000 + [range(1, 51), range(2, 52), range(3, 53)]
    labels = search(packed(rows, 53), n_clusters=4).clustering.labels
    assert np.bincount(labels).tolist() == [20_000, 1, 1, 1]


def test_a_large_input_gets_no_pass_of_clope_over_all_rows():
    (transactions, classes), passes = planted(30_000, 4, sharpness=1), []
    outcome = methods.search(job(transactions), Settings(), on_pass=lambda *done: passes.append(done))
    assert (len(outcome.tree), passes) == (4, [])
    assert agreement(outcome.clustering.labels, classes).nmi > 0.9
    check_whole(transactions, outcome)


class SignalledAt(Checkpoints):
    """The signal comes just before a phase first keeps its state."""

    phase = None

    def keep(self, phase, labels=None, **values):
        if phase == self.phase:
            signal.raise_signal(signal.SIGUSR1)
        super().keep(phase, labels, **values)


@pytest.mark.parametrize(
    ("settings", "phase"),
    [
        (Settings(), "search"),
        (Settings(n_clusters=3), "labelling"),
        (Settings(1.5, polish=True), "polishing"),
    ],
)
def test_a_resumed_search_ends_as_an_unbroken_one(tmp_path, monkeypatch, settings, phase):
    transactions, ranks = planted(600, 4)[0], Ranks()
    monkeypatch.setattr(regrouping, "_ROUND_EFFORT", 60_000)
    with SignalledAt(ranks, tmp_path / "saved", "", math.inf, False) as checkpoints:
        checkpoints.phase = phase
        with pytest.raises(Interrupted):
            methods.search(job(transactions, ranks), settings, checkpoints=checkpoints)
    passes = []
    with Checkpoints(ranks, tmp_path / "saved", "", math.inf, True) as checkpoints:
        if phase == "labelling":
            assert 0 < checkpoints.recall(phase)["n_done"] < 600
        hooks = {"checkpoints": checkpoints, "on_pass": lambda number, _: passes.append(number)}
        resumed = methods.search(job(transactions, ranks), settings, **hooks)
    unbroken = methods.search(job(transactions, ranks), settings)
    assert 1 not in passes
    assert np.array_equal(resumed.clustering.labels, unbroken.clustering.labels)
    assert resumed.notes == unbroken.notes


@pytest.mark.parametrize(("start", "n_steps_left"), [(2, 4 * 11 - 1), (12, 3)])
def test_a_resumed_search_for_many_clusters_repeats_no_step(tmp_path, start, n_steps_left):
    """Six folds and then six starts take four steps each. The signal comes in the first step of one."""
    rows, settings, path = job(planted(400, 4)[0]), Settings(2, n_clusters=260), tmp_path / "saved"
    with SignalledAt(Ranks(), path, "", math.inf, False) as checkpoints:
        checkpoints.phase = f"search from start {start}"
        with pytest.raises(Interrupted):
            methods.search(rows, settings, checkpoints=checkpoints)
    with (
        Checkpoints(Ranks(), path, "", math.inf, True) as checkpoints,
        patch.object(reassigning, "scored", wraps=reassigning.scored) as step,
    ):
        resumed = methods.search(rows, settings, checkpoints=checkpoints)
    assert step.call_count == n_steps_left
    assert np.array_equal(resumed.clustering.labels, methods.search(rows, settings).clustering.labels)


@pytest.mark.parametrize("name", ["mushroom", "soybean", "votes", "groceries", "invoices"])
def test_the_default_predicts_rows_that_it_never_saw_as_well_as_it_says(data, name):
    rows = public(data, name).transactions[:]
    is_new = np.random.default_rng(0).random(len(rows)) < 0.2
    outcome = search(rows[np.flatnonzero(~is_new)])
    saved, said = outcome.mixture.savings(rows[np.flatnonzero(is_new)]), outcome.tree.gain(len(outcome.tree))
    error = math.hypot(said.error, saved.std() / math.sqrt(len(saved)))
    assert said.is_clear
    assert saved.mean() > said.bits - 3 * error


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


@pytest.mark.parametrize("seed", range(3))
def test_the_repulsion_is_not_at_the_edge_of_one_giant_cluster(seed):
    rows = WeightedRows(job(generate.census_like(16_000)))
    draw = rows.draw(16_000, seed)
    settings = Settings(trials.best_repulsion(Ranks(), draw, Settings()))
    for fold in range(6):
        assert (
            trials.clustered(Sample(draw, draw.fold(fold)[0][fold * 1500 :][:3000]), settings).labels.max()
            > 500
        )


def test_the_mixture_is_searched_for_if_clopes_clusters_fail_on_all_rows(monkeypatch):
    monkeypatch.setattr(Choice, "clope_tree", lambda *_: None)
    outcome = search(generate.census_like(4000, columns=30, groups=700))
    assert outcome.mixture is not None
    assert len(outcome.tree) > 100
