import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain_clope import Cluster, one_pass, plain_worth, weighted_worth

from mpiclope import CLOPE, generate

baskets = st.lists(st.sets(st.integers(0, 7), max_size=5), min_size=1, max_size=12)
records = st.lists(st.lists(st.sampled_from("ab"), min_size=3, max_size=3), min_size=1, max_size=10)


def plain_stream(batches, worth):
    """Each batch is visited until it settles, among the clusters of all the earlier ones."""
    rows, homes, clusters = [], [], dict[int, Cluster]()
    for batch in batches:
        order = [len(rows) + t for t, row in enumerate(batch) if row]
        rows, homes = rows + batch, homes + [None] * len(batch)
        for _ in range(100):
            if not one_pass(rows, order, clusters, homes, worth):
                break
    names = list(dict.fromkeys(home for home in homes if home is not None))
    profit = sum(map(worth, clusters.values())) / max(sum(map(bool, rows)), 1)
    return [-1 if home is None else names.index(home) for home in homes], profit


def streamed(model, batches):
    return [label for batch in batches for label in model.partial_fit(batch).labels_]


@given(
    st.lists(baskets, min_size=2, max_size=4),
    st.sampled_from([1, 2, 2.6]),
    st.sampled_from([{}, {"window": 3}, {"distribute": "rows"}]),
)
def test_batches_of_baskets_follow_the_rule(batches, r, way):
    model = CLOPE(r, **way)
    labels, profit = plain_stream(batches, plain_worth(r))
    assert streamed(model, batches) == labels == list(model.run_.labels)
    assert model.profit_ == pytest.approx(profit)


@given(st.lists(records, min_size=2, max_size=3))
def test_batches_follow_the_rule_with_entropy_weights(batches):
    items = [
        [{2 * column + (cell == "b") for column, cell in enumerate(row)} for row in rows] for rows in batches
    ]
    labels, _ = plain_stream(items, weighted_worth(2.6, [0, 0, 1, 1, 2, 2]))
    assert streamed(CLOPE(2.6, weights="entropy"), batches) == labels


def test_one_pass_in_batches_is_one_pass_over_all(tmp_path):
    """Also across a file, and with the many items that call for the sparse kernels."""
    made = generate.baskets(900, items=2000, groups=10)
    rows = [set(row.tolist()) for row in np.split(made.items, made.starts[1:-1])]
    with pytest.warns(UserWarning, match="max_passes"):
        whole = CLOPE(1.5, max_passes=1).fit(rows)
        CLOPE(1.5, max_passes=1).fit(rows[:300]).save(tmp_path / "run.h5")
    model = CLOPE.load(tmp_path / "run.h5")
    assert streamed(model, [rows[300:600], rows[600:]]) == list(whole.labels_[300:])
    assert (
        model.histograms_[:, np.argsort(model.item_names_)]
        != whole.histograms_[:, np.argsort(whole.item_names_)]
    ).nnz == 0


def test_regrouped_clusters_keep_their_number_and_learn_new_items():
    model = CLOPE(n_clusters=2).fit([{"tea", "milk"}, {"nail", "saw"}] * 10)
    assert list(model.predict([{"sugar"}, {"glue"}])) == [-1, -1]
    model.partial_fit([{"tea", "sugar"}, {"saw", "glue"}] * 5 + [{"kite"}])
    assert list(model.labels_) == [0, 1] * 5 + [-1]
    assert list(model.predict([{"sugar"}, {"glue"}, {"kite"}])) == [0, 1, -1]
    assert list(model.cluster_sizes_) == [15, 15]
