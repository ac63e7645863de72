import itertools

import numpy as np
import pytest
from plain_methods import planted
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from mpiclope import CLOPE
from mpiclope.records.levels import at_level

ROWS, CLASSES = planted(600, 4)
TABLE = ROWS.items.reshape(600, -1)


@pytest.mark.parametrize("options", [{"n_clusters": 3}, {"repulsion": 2.5}])
def test_the_chances_of_all_possible_rows_add_up_to_one(options):
    model = CLOPE(**options).fit(planted(300, 3, 3, sharpness=1)[0].items.reshape(300, 3) % 4)
    every = np.array(list(itertools.product(range(4), repeat=3)))
    assert sum(np.exp(model.score(row[None])) for row in every) == pytest.approx(1, abs=0.01)
    assert model.score(every) == pytest.approx(-3 * np.log(2) * model.surprise(every).mean())


@pytest.mark.parametrize("level", [4, 2])
def test_probabilities_agree_with_predictions_at_any_level(level, tmp_path):
    at_level(CLOPE(n_clusters=4).fit(TABLE[:, :5]).run_, level).save(tmp_path / "run.h5")
    model = CLOPE.load(tmp_path / "run.h5")
    probabilities, labels = model.predict_proba(TABLE[:, :5]), model.predict(TABLE[:, :5])
    assert probabilities.shape == (600, level)
    assert probabilities.sum(1) == pytest.approx(1)
    assert probabilities[np.arange(600), labels] == pytest.approx(model.score_samples(TABLE[:, :5]), abs=1e-5)


def test_a_grid_search_finds_the_number_of_groups():
    assert GridSearchCV(CLOPE(), {"n_clusters": [1, 2, 4]}, cv=2).fit(TABLE).best_params_ == {"n_clusters": 4}


def test_the_model_can_be_a_middle_step():
    steps = make_pipeline(CLOPE(n_clusters=4), LogisticRegression()).fit(TABLE[:400], CLASSES[:400])
    assert steps.score(TABLE[400:], CLASSES[400:]) > 0.95
    assert steps[0].get_feature_names_out().tolist() == ["clope0", "clope1", "clope2", "clope3"]


@pytest.mark.parametrize("options", [{}, {"repulsion": 2.5}])
def test_scrambled_and_unseen_rows_surprise(options):
    model, real = CLOPE(**options).fit(TABLE[:400]), TABLE[400:]
    scrambled = model.surprise(np.random.default_rng(0).permuted(real, axis=0))
    assert np.quantile(scrambled, 0.1) > np.quantile(model.surprise(real), 0.9)
    assert model.surprise(real[:1] + 1000)[0] > scrambled.max()
