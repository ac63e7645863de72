import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

from mpiclope import CLOPE, InputError
from mpiclope.records.run import Run

rng = np.random.default_rng(0)
CELLS = (rng.integers(0, 4, (5, 8))[rng.integers(0, 5, 150)] + (rng.random((150, 8)) < 0.15)) % 4
FRAME = pd.DataFrame(np.array(list("wxyz"))[CELLS], columns=list("abcdefgh"))
MATRIX = sparse.csr_array(OneHotEncoder().fit_transform(CELLS))


@pytest.fixture(scope="module")
def expected():
    labels = CLOPE(2.5).fit(CELLS).labels_
    assert 4 <= labels.max() < 50
    return labels


NOT_FOR_CLOPE = {
    "check_sample_weight_equivalence_on_dense_data": "it also shuffles the rows, and their order counts",
    "check_estimator_sparse_array": "it takes whatever has predict_proba for a classifier",
    "check_estimator_sparse_matrix": "it takes whatever has predict_proba for a classifier",
}


@parametrize_with_checks([CLOPE(), CLOPE(2.0)], expected_failed_checks=lambda _: NOT_FOR_CLOPE)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "make",
    [
        lambda: FRAME,
        lambda: FRAME.astype("category"),
        lambda: pl.DataFrame(FRAME.to_dict("list")),
        CELLS.tolist,
        lambda: (set(enumerate(row)) for row in CELLS.tolist()),
        lambda: MATRIX,
        MATRIX.tocoo,
        lambda: sparse.csc_matrix(MATRIX),
    ],
)
def test_every_form_of_the_data_gives_the_same_labels(make, expected):
    model = CLOPE(2.5)
    assert np.array_equal(model.fit_predict(make()), expected)
    assert np.array_equal(model.predict(make()), expected)


@pytest.mark.parametrize("kind", ["bsr", "coo", "csc", "dia", "dok", "lil"])
@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
def test_every_sparse_format_gives_the_same_probabilities(kind):
    """What the two sparse checks of scikit-learn would try, if they did not ask for a column a class."""
    matrix = MATRIX.asformat(kind)
    assert np.array_equal(
        CLOPE(2.5).fit(matrix).predict_proba(matrix), CLOPE(2.5).fit(MATRIX).transform(MATRIX)
    )


def test_in_a_pipeline(expected):
    pipeline = clone(make_pipeline(OneHotEncoder(), CLOPE())).set_params(clope__repulsion=2.5)
    assert np.array_equal(pipeline.fit_predict(FRAME), expected)
    assert np.array_equal(pipeline.predict(FRAME[:9]), expected[:9])


def test_a_sparse_matrix_never_becomes_dense():
    rows = np.arange(2000)
    vast = sparse.csr_array((np.ones(2000), (rows, rows % 3 * 10**9)), shape=(2000, 2 * 10**9 + 1))
    model = CLOPE(2).fit(vast)
    assert np.array_equal(model.labels_, rows % 3)
    assert np.array_equal(model.predict(vast), rows % 3)


def test_later_changes_to_the_callers_arrays_do_not_reach_the_model(expected):
    mine = MATRIX.copy()
    model = CLOPE(2.5).fit(mine)
    mine.indices[:], mine.indptr[:], model.labels_[:] = 0, 0, 0
    assert np.array_equal(model.predict(MATRIX), expected)


def test_what_a_fit_tells():
    model = CLOPE(2).fit([{"a", "b"}, {"x", "y", "z"}, set(), {"a", "b", "c"}, {"y", "z"}, {"a", "b"}])
    assert list(model.labels_) == [0, 1, -1, 0, 1, 0]
    assert (model.n_clusters_, model.repulsion_, model.n_iter_, model.converged_) == (2, 2, 2, True)
    assert model.profit_ == pytest.approx((7 * 3 / 9 + 5 * 2 / 9) / 5)
    assert list(model.cluster_sizes_) == [3, 2]
    assert list(model.item_names_) == list("abcxyz")
    assert model.histograms_.toarray().tolist() == [[3, 3, 1, 0, 0, 0], [0, 0, 0, 1, 2, 2]]
    assert [cluster["items"][0]["item"] for cluster in model.describe()] == ["a", "y"]


def test_rows_without_items_form_no_cluster(tmp_path):
    CLOPE(2).fit([[], []]).save(tmp_path / "run.h5")
    model = CLOPE.load(tmp_path / "run.h5")
    assert (list(model.labels_), model.n_clusters_, list(model.predict([{"a"}]))) == ([-1, -1], 0, [-1])


def test_a_cap_that_is_reached_is_reported():
    with pytest.warns(ConvergenceWarning):
        assert not CLOPE(2.5, max_passes=1).fit(CELLS).converged_


def test_decisions_about_columns_are_announced_and_can_be_overridden(caplog):
    frame = FRAME.assign(person=[f"p{n}" for n in range(len(FRAME))])
    assert "person" in CLOPE(2).fit(frame).notes_[0]
    assert "person" in caplog.text
    assert "person=p7" in CLOPE(2, category="person").fit(frame).item_names_


def test_a_seed_shuffles_only_when_asked(expected):
    assert np.array_equal(CLOPE(2.5, random_state=None).fit_predict(CELLS), expected)
    first, again, other = (CLOPE(4, shuffle=True, random_state=seed).fit_predict(CELLS) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_refit_forgets_the_columns():
    model = CLOPE(2).fit(FRAME)
    assert list(model.feature_names_in_) == list(FRAME)
    assert not {"feature_names_in_", "n_features_in_"} & vars(model.fit([{1}, {2}])).keys()


@pytest.mark.parametrize(
    "options", [{"repulsion": 2.5, "shuffle": True}, {"n_clusters": 3, "ignore": ("a",)}]
)
def test_files_and_pickles_keep_the_model(tmp_path, options):
    model = CLOPE(**options).fit(FRAME[:100])
    pickled = pickle.dumps(model)
    model.save(str(tmp_path / "run.h5"))
    for twin in (CLOPE.load(tmp_path / "run.h5"), pickle.loads(pickled)):
        assert np.array_equal(twin.labels_, model.labels_)
        assert np.array_equal(twin.score_samples(FRAME), model.score_samples(FRAME))
        assert np.array_equal(twin.predict(FRAME), model.predict(FRAME))
        assert np.array_equal(clone(twin).fit_predict(FRAME[:100]), model.labels_)


def test_the_command_and_the_estimator_share_their_files(command):
    frame = pd.read_csv("shoppers.csv")
    command("fit shoppers.csv --truth segment -r 2 -o command.h5 --labels fitted.csv")
    assert np.array_equal(CLOPE.load("command.h5").predict(frame), pd.read_csv("fitted.csv")["cluster"])
    CLOPE(2, truth="segment").fit(frame).save("python.h5")
    assert command("predict python.h5 shoppers.csv").out == Path("fitted.csv").read_text()
    assert Run.load(Path("python.h5")).digest == Run.load(Path("command.h5")).digest


@pytest.mark.parametrize(
    ("options", "X"),
    [
        ({"repulsion": 0}, CELLS),
        ({"comm": "world"}, CELLS),
        ({"random_state": "x"}, CELLS),
        ({}, []),
        ({}, None),
    ],
)
def test_a_lone_process_raises(options, X):
    with pytest.raises(InputError):
        CLOPE(**options).fit(X)


def test_an_unfitted_model_saves_nothing(tmp_path):
    with pytest.raises(NotFittedError):
        CLOPE().save(tmp_path / "run.h5")
