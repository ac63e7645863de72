import numpy as np
import pytest
from cases import job
from plain_methods import planted

from mpiclope import generate
from mpiclope.data.agreement import agreement
from mpiclope.data.transactions import Transactions
from mpiclope.methods.duplicates import observations
from mpiclope.methods.search import search
from mpiclope.options.fit import Settings


def table(cells):
    (n_rows, n_columns), n_values = cells.shape, cells.max() + 1
    columns = np.arange(n_columns, dtype=np.int32)
    items = (cells + n_values * columns).astype(np.int32).ravel()
    return Transactions(
        np.arange(n_rows + 1) * n_columns, items, n_columns * n_values, columns.repeat(n_values)
    )


def labels_of(rows, weights=None):
    return search(job(rows), Settings(), None if weights is None else weights.astype(float)).clustering.labels


@pytest.mark.parametrize("shape", [(12, 4), (6, 4), (5, 4), (4, 3)])
@pytest.mark.parametrize("copying", ["weights", "skewed weights", "twice", "five times", "some twice"])
def test_copies_of_random_rows_are_no_groups(shape, copying):
    rng = np.random.default_rng(0)
    cells = rng.integers(shape[1], size=(1500, shape[0]))
    cells, weights = {
        "weights": (cells, rng.integers(50, 500, 1500)),
        "skewed weights": (cells, np.ceil(rng.lognormal(4, 1, 1500))),
        "twice": (np.tile(cells[:150], (2, 1)), None),
        "five times": (rng.permutation(np.tile(cells[:600], (5, 1))), None),
        "some twice": (cells[np.arange(190) % 150], None),
    }[copying]
    assert not labels_of(table(cells), weights).any()


def test_copies_of_random_baskets_are_no_groups():
    assert not labels_of(generate.letters(1000), np.arange(1000) % 20 + 1).any()


def test_copies_do_not_cut_groups_up():
    rows, classes = planted(600, 4)
    labels = labels_of(rows, np.random.default_rng(0).integers(1, 30, 600))
    assert labels.max() == 3
    assert agreement(labels, classes).ari > 0.95


@pytest.mark.parametrize(
    ("n_groups", "n_columns", "noise"), [(2, 2, 0), (3, 10, 0), (3, 8, 0.05), (2, 4, 0.2), (3, 3, 0.3)]
)
def test_rows_that_recur_by_nature_keep_their_groups(n_groups, n_columns, noise):
    rng, size = np.random.default_rng(0), (2000, n_columns)
    changes = (rng.random(size) < noise) * rng.integers(1, n_groups, size)
    cells = (rng.integers(n_groups, size=(2000, 1)) + changes) % n_groups
    different, counts = np.unique(cells, axis=0, return_counts=True)
    assert labels_of(table(cells)).max() + 1 == labels_of(table(different), counts).max() + 1 == n_groups


def test_many_prototypes_are_groups_if_each_recurs_all_over_the_input():
    rng = np.random.default_rng(0)
    prototypes, groups = rng.integers(5, size=(100, 12)), rng.integers(100, size=12_000)
    assert agreement(labels_of(table(prototypes[groups])), groups).ari > 0.99
    weighted = search(job(table(prototypes)), Settings(), np.bincount(groups).astype(float))
    assert not weighted.clustering.labels.any()
    assert "copies" in weighted.notes[0]


@pytest.mark.parametrize("n_columns", [5, 6, 7, 12])
def test_the_observations_behind_weighted_rows_are_about_their_number(n_columns):
    rng = np.random.default_rng(0)
    cells = rng.integers(4, size=(1500, n_columns))
    copies = cells.repeat(rng.integers(20, 30, 1500), axis=0)
    kept = observations(table(copies), rng.permutation(len(copies)))
    assert len(kept) == pytest.approx(1500, rel=0.1)
    assert np.array_equal(np.unique(copies[kept], axis=0), np.unique(cells, axis=0))
