import numpy as np
import plain_methods as plain
import pytest
from cases import job
from hypothesis import given
from hypothesis import strategies as st
from plain_methods import baskets, labelled_baskets, packed

from mpiclope import InputError, generate
from mpiclope.data.histograms import Histograms
from mpiclope.data.transactions import Transactions
from mpiclope.kernels.rule import powers
from mpiclope.methods import mergers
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
    improved = Reshaping(job(packed(rows)), repulsion).improved(labels)
    after = before if improved is None else plain.clusters(rows, improved)
    best = plain.best_merge([cluster for cluster in before if len(cluster) > 1], repulsion)
    assert total(after, repulsion) - total(before, repulsion) >= max(best, 0) - 1e-9


@given(baskets, repulsions)
def test_a_split_takes_the_best_item(rows, repulsion):
    rows = rows * 2  # no lone row, which is left to the refining passes
    labels = Reshaping(job(packed(rows)), repulsion).improved(np.zeros(len(rows), np.int32))
    after = [rows] if labels is None else plain.clusters(rows, labels)
    gain = total(after, repulsion) - plain.worth(rows, repulsion)
    assert gain == pytest.approx(max(plain.best_split(rows, repulsion), 0), abs=1e-9)


def test_splitting_a_few_clusters_at_a_time_changes_nothing_until_one_has_no_room():
    rows, asked = job(generate.census_like(3000, columns=12, groups=30)), Settings(4, polish=True)
    at_once = search(rows, asked).clustering
    assert len(at_once.passes) > len(search(rows, Settings(4)).clustering.passes)
    rows.ranks.memory.room = 48 * 12 * 300
    assert search(rows, asked).clustering.labels.tolist() == at_once.labels.tolist()
    rows.ranks.memory.room = 48 * 12
    with pytest.raises(InputError, match=r"polishing holds a whole cluster .* raise --memory"):
        search(rows, asked)


def scattered(seed, n_rows, n_items, length):
    """Rows that each lack a few items of one of three themes, and have a few stray ones."""
    random = np.random.default_rng(seed)
    themes = [random.choice(n_items, length, replace=False) for _ in range(3)]
    kept = (themes[theme][random.random(length) < 0.9] for theme in random.integers(3, size=n_rows))
    return [tuple({*items.tolist(), *random.integers(n_items, size=2).tolist()}) for items in kept]


def as_transactions(rows, n_items):
    return Transactions(np.cumsum([0, *map(len, rows)]), np.concatenate(rows).astype(np.int32), n_items)


@pytest.mark.parametrize("panel_size", [7, 1024])
@pytest.mark.parametrize(
    ("n_items", "length", "repulsion"), [(30, 6, 4.0), (2000, 12, 2.6), (900, 300, 12.0)]
)
def test_every_cluster_finds_its_best_partner(monkeypatch, panel_size, n_items, length, repulsion):
    """With rare and common items, several panels, and overlaps too large for a byte."""
    monkeypatch.setattr(mergers, "PANEL_SIZE", panel_size)
    rows, labels = scattered(0, 90, n_items, length), np.arange(90) % 40
    found, settled = plain.clusters(rows, labels), np.arange(40) % 3 == 0
    gains = np.array([[plain.best_merge([one, other], repulsion) for other in found] for one in found])
    gains[np.eye(40, dtype=bool) | np.outer(settled, settled)] = 0
    assert (gains > 0).any()

    transactions = as_transactions(rows, n_items)
    histograms, power = Histograms.of(transactions, labels), powers(repulsion, n_items + 1)
    best = mergers.Merger(n_items, power)._best_merges(
        histograms, mergers.totals_of(histograms, power), settled
    )
    taken = np.where(best.partners >= 0, gains[np.arange(40), best.partners], 0)
    np.testing.assert_allclose(taken, gains.max(axis=1), rtol=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_a_cluster_of_many_items_splits_on_the_best_one(seed):
    rows = scattered(seed, 20, 400, 70) * 2
    labels = Reshaping(job(as_transactions(rows, 400)), 2.6).improved(np.zeros(len(rows), np.int32))
    gain = total(plain.clusters(rows, labels), 2.6) - plain.worth(rows, 2.6)
    assert gain == pytest.approx(plain.best_split(rows, 2.6))


@given(labelled_baskets(most=5), st.data())
def test_merged_histograms_are_those_of_the_merged_labels(labelled, data):
    rows, labels = labelled
    histograms = Histograms.of(packed(rows), labels)
    into = np.array([data.draw(st.integers(0, len(histograms) - 1)) for _ in range(len(histograms))])
    expected, merged = Histograms.of(packed(rows), into[labels]), histograms.merged(into)
    np.testing.assert_equal(vars(merged.take(np.arange(len(expected)))), vars(expected))
    assert len(merged) == len(histograms) and merged.sizes.sum() == len(rows)
