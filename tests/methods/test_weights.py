from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from cases import job
from combinations import command, signalled_labelling
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st
from plain_methods import baskets, packed, planted

from mpiclope import CLOPE, generate
from mpiclope.core.errors import InputError, Interrupted
from mpiclope.core.mpi import Ranks
from mpiclope.data.agreement import agreement
from mpiclope.data.packed import PackedTable, Packing
from mpiclope.methods.search import search
from mpiclope.methods.weights import WeightedRows
from mpiclope.options.fit import Settings
from mpiclope.records.sweep import Sweep

SETTINGS = [
    Settings(),
    Settings(n_clusters=1),
    Settings(2),
    Settings(1.5, polish=True),
    Settings(2, shuffle=True),
]


def check_as_repeated(rows, counts, settings):
    weighted = search(job(rows), settings, counts.astype(float))
    repeated = job(rows[np.repeat(np.arange(len(rows)), counts)])
    plain, is_there = search(repeated, settings), counts > 0
    labels = plain.clustering.labels
    assert np.repeat(weighted.clustering.labels[is_there], counts[is_there]).tolist() == labels.tolist()
    assert (weighted.clustering.profit, weighted.notes) == (plain.clustering.profit, plain.notes)
    np.testing.assert_equal(vars(weighted.histograms), vars(repeated.histograms(labels)))
    for ours, theirs in (weighted.tree, plain.tree), (weighted.mixture, plain.mixture):
        np.testing.assert_equal(ours and vars(ours), theirs and vars(theirs))


@examples(max_examples=40)
@given(baskets, st.sampled_from(SETTINGS), st.integers(0, 99))
def test_whole_numbers_equal_repeated_rows(rows, settings, seed):
    counts = np.random.default_rng(seed).integers(5, size=len(rows) + 1)
    counts[1] += 1
    check_as_repeated(packed([(), *rows]), counts, settings)


@pytest.mark.parametrize("settings", [Settings(n_clusters=3), Settings(2)])
def test_counts_beyond_a_sample_equal_repeated_rows(settings):
    rows = planted(3000, 3, sharpness=1)[0]
    table = PackedTable.of(Packing(rows.item_columns), rows)
    check_as_repeated(table, np.random.default_rng(0).integers(20, size=len(rows)), settings)


def test_thinning_keeps_the_rows_that_it_would_of_repeated_ones():
    rows, counts = generate.letters(500), np.random.default_rng(0).integers(9, size=500)
    sources = np.repeat(np.arange(500), counts)
    thinned = WeightedRows.of(job(rows), counts.astype(float)).thinned(300, seed=1)
    plain = WeightedRows(job(rows[sources])).thinned(300, seed=1)
    assert 250 < thinned.n_rows <= 300
    assert thinned.ticks.tolist() == np.bincount(sources, plain.ticks, 500).tolist()


@pytest.mark.parametrize("n_rows", [1500, 24_000])
def test_fractions_decide_which_groups_matter(n_rows):
    """Half of the rows hold two strong groups, and the other half two others. Only one half has weight."""
    (rows, classes), rng = planted(n_rows, 4), np.random.default_rng(0)
    for heavy in classes < 2, classes >= 2:
        weights = np.where(heavy, 1, 1e-3) * rng.uniform(0.5, 2, n_rows)
        outcome = search(job(rows), Settings(n_clusters=2), weights)
        labels = outcome.clustering.labels
        assert agreement(labels[heavy], classes[heavy]).ari > 0.95
        assert outcome.histograms.sizes == pytest.approx(np.bincount(labels, weights))
    assert np.array_equal(search(job(rows), Settings(n_clusters=2), weights / 64).clustering.labels, labels)


def test_counts_past_an_int32_need_no_copies():
    rows, classes = planted(300, 3)
    outcome = search(job(rows), Settings(n_clusters=3), np.full(300, 1e9))
    assert agreement(outcome.clustering.labels, classes).ari > 0.95
    assert outcome.histograms.sizes.tolist() == (1e9 * np.bincount(outcome.clustering.labels)).tolist()


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 0.5, 1], "CLOPE counts whole rows"),
        ([0, 0, 0], "all rows are zero"),
        ([1, 2**30, 1], "at most 1,073,741,824"),
        ([1, -1, 1], "not negative"),
        ([1, np.nan, 1], "finite"),
        ([1, 1], r"shape \(3,\)"),
    ],
)
def test_weights_that_cannot_be_used_are_refused(weights, message):
    with pytest.raises(InputError, match=message):
        CLOPE(2).fit([["a"], ["b"], ["a"]], sample_weight=weights)


def test_a_weighted_model_is_stored_and_goes_on(tmp_path):
    rows = np.random.default_rng(0).integers(4, size=(200, 6))
    weights = np.linspace(0, 3, 200)
    CLOPE(n_clusters=3).fit(rows, sample_weight=weights).save(tmp_path / "run.h5")
    model = CLOPE.load(tmp_path / "run.h5")
    assert model.cluster_sizes_ == pytest.approx(np.bincount(model.labels_, weights))
    assert model.predict(rows).tolist() == model.labels_.tolist()
    assert model.partial_fit(rows[:10]).cluster_sizes_.sum() == pytest.approx(weights.sum() + 10)


@pytest.fixture
def counted(tmp_path, monkeypatch):
    """One file with counts, and one with its rows repeated."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    lines, counts = [",".join(rng.choice(list("xyz"), 4)) for _ in range(40)], rng.integers(1, 9, 40)
    Path("counts.csv").write_text("a,b,c,d,n\n" + "".join(map("{},{}\n".format, lines, counts)))
    Path("repeated.csv").write_text("a,b,c,d\n" + "\n".join(np.repeat(lines, counts)))


def test_a_sweep_takes_counts(counted):
    command(Ranks(), "sweep counts.csv --row-weights n -r 1.5,2.5 --shuffles 0 -o counts.h5")
    command(Ranks(), "sweep repeated.csv -r 1.5,2.5 --shuffles 0 -o repeated.h5")
    np.testing.assert_equal(
        *(np.array(Sweep.load(Path(name)).points)[:, :-1] for name in ("counts.h5", "repeated.h5"))
    )


def test_a_checkpoint_is_not_resumed_with_other_weights(counted):
    with patch("mpiclope.methods.stages.labelled", signalled_labelling), pytest.raises(Interrupted):
        command(Ranks(), "fit counts.csv --row-weights n -k 2 -o run.h5")
    Path("counts.csv").write_text(Path("counts.csv").read_text()[:-1] + "0\n")
    with pytest.raises(InputError, match="of another fit"):
        command(Ranks(), "fit counts.csv --row-weights n -k 2 -o run.h5 --resume")
