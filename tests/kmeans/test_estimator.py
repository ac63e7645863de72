import numpy as np
import pandas as pd
import polars as pl
import pytest
from plain_lloyd import plain_labels, plain_lloyd
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from mpiclope import InputError, KMeans

POINTS = np.random.default_rng(0).integers(50, size=(400, 3))
FRAME = pd.DataFrame(POINTS, columns=["x", "y", "z"])


@parametrize_with_checks([KMeans(3)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "given",
    [
        POINTS,
        POINTS.tolist(),
        np.asfortranarray(POINTS, np.float32),
        FRAME,
        pl.from_numpy(POINTS),
        POINTS * 1.0,
    ],
)
def test_any_numeric_container_gives_plain_lloyd(given):
    start = POINTS[:7] * 1.0
    model = KMeans(7, init=start, max_iter=5, algorithm="tree", leaf_size=8).fit(given)
    labels, centres, _ = plain_lloyd(POINTS, POINTS[:7], 5)
    assert model.labels_.tolist() == model.predict(given).tolist() == labels.tolist()
    assert np.array_equal(model.cluster_centers_, centres)
    assert -model.score(given) == pytest.approx(model.inertia_)
    assert (model.transform(given).min(axis=1) ** 2).sum() == pytest.approx(model.inertia_)
    assert np.array_equal(np.asarray(given), POINTS) and np.array_equal(start, POINTS[:7])


@pytest.mark.parametrize(
    ("given", "parameters", "message"),
    [
        (FRAME.where(FRAME.index.to_series() != 4, axis=0), {}, "row 5, column x: .* NaN"),
        (pd.DataFrame({"n": pd.array([1, None], "Int64")}), {}, "row 2, column n: .* missing"),
        ([[1, 2], [3, np.inf]], {}, "row 2, column col2: .* infinity"),
        (FRAME.assign(town="Brno"), {}, "row 1, column town: 'Brno' is not a number"),
        (pl.DataFrame({"x": [1.0], "town": ["Brno"]}), {}, "column town"),
        (FRAME.assign(day=pd.Timestamp("2020-01-01")), {}, "column day"),
        (csr_array(POINTS), {}, "[Ss]parse"),
        (POINTS[:2], {}, "3 clusters of 2 points"),
        (POINTS, {"init": "best"}, "init must be"),
        (POINTS, {"init": POINTS[:3, :2]}, "are 3 x 2, but"),
        (POINTS, {"init": np.full((3, 3), np.nan)}, "init: row 1"),
        (POINTS, {"algorithm": "elkan"}, "algorithm must be"),
        (POINTS, {"max_iter": 2.5}, "iterations"),
    ],
)
def test_bad_input_is_named(given, parameters, message):
    with pytest.raises(InputError, match=message):
        KMeans(3, **parameters).fit(given)


def test_too_few_distinct_points_warn():
    with pytest.warns(ConvergenceWarning, match="1 cluster of 3"):
        KMeans(3).fit([[0], [0], [1], [1]])


def test_save_and_load(tmp_path):
    model = KMeans(5, max_iter=7, random_state=3).fit(FRAME)
    model.save(tmp_path / "run.h5")
    loaded = KMeans.load(tmp_path / "run.h5")
    assert loaded.get_params() == model.get_params()
    assert loaded.feature_names_in_.tolist() == ["x", "y", "z"]
    assert loaded.predict(FRAME).tolist() == loaded.labels_.tolist() == model.labels_.tolist()
    with pytest.raises(InputError, match="feature names"):
        loaded.predict(FRAME[["z", "y", "x"]])


def test_predict_follows_centres_that_the_user_sets():
    model = KMeans(3).fit(POINTS)
    model.cluster_centers_ = POINTS[:9]
    assert model.predict(POINTS).tolist() == plain_labels(POINTS, POINTS[:9]).tolist()
    model.cluster_centers_ = POINTS[:9, :2]
    with pytest.raises(InputError, match="3 columns"):
        model.predict(POINTS)
