import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plain_lloyd import ALGORITHMS, plain_lloyd, problems

from mpiclope import InputError, KMeans
from mpiclope.core.mpi import Ranks, world
from mpiclope.kmeans.lloyd import cluster, predict
from mpiclope.options.kmeans import KMeansSettings

pytestmark = pytest.mark.mpi
POINTS = np.random.default_rng(0).normal(size=(3001, 3)).round(1)


def owned(points):
    return points if world().is_root else points[:0]


def on_root(value):
    return value if world().is_root else None


@settings(max_examples=40)
@given(problems(), st.sampled_from((*ALGORITHMS, "auto")))
def test_any_number_of_ranks_is_plain_lloyd(problem, algorithm):
    """Some of these have fewer points than there are ranks."""
    (points, start), ranks = problem, world()
    found = cluster(
        ranks,
        owned(points),
        KMeansSettings(len(start), 5, algorithm=algorithm, leaf_size=4),
        start,
    )
    predicted = predict(ranks, owned(points), found.centres)[0]
    labels, centres, n_iterations = plain_lloyd(points, start, 5)
    assert ranks.broadcast_object((found.labels.tolist(), predicted.tolist())) == (labels.tolist(),) * 2
    np.testing.assert_allclose(found.centres, centres, rtol=1e-15)
    assert ranks.collectives["allreduce"] == len(found.moves) <= n_iterations + 1


@pytest.mark.parametrize(("points", "k"), [(POINTS, 300), (POINTS[:2], 2), (np.ones((9, 1)), 3)])
def test_ranks_change_no_start(points, k):
    alone = cluster(Ranks(), points, KMeansSettings(k, 8, seed=5))
    shared = cluster(world(), owned(points), KMeansSettings(k, 8, seed=5))
    assert np.array_equal(shared.centres, alone.centres) and np.array_equal(shared.moves, alone.moves)
    assert np.array_equal(world().broadcast_object(shared.labels), alone.labels)


@pytest.mark.parametrize("algorithm", ["direct", "tree"])
def test_any_rank_may_own_points_and_gets_their_labels(algorithm):
    ranks, asked = world(), KMeansSettings(7, 8, algorithm=algorithm)
    mine = np.array_split(np.arange(len(POINTS)), np.arange(1, ranks.size) ** 2 * 100)[ranks.rank]
    points, alone = POINTS[mine], cluster(Ranks(), POINTS, asked)
    assert np.array_equal(cluster(ranks, points, asked).labels, alone.labels[mine])
    assert np.array_equal(predict(ranks, points, alone.centres)[0], alone.labels[mine])
    assert np.array_equal(points, POINTS[mine])


def test_every_rank_gets_the_estimators_result_or_its_error():
    model = KMeans(4, max_iter=5, comm=world().comm).fit(on_root(POINTS))
    expected = KMeans(4, max_iter=5).fit_predict(POINTS)
    assert np.array_equal(model.labels_, expected)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(POINTS), expected)
    assert np.array_equal(model.fit_transform(on_root(POINTS)), model.transform(POINTS))
    for bad in ([[1.0], [np.nan]], [["a"], ["b"]]):
        with pytest.raises(InputError, match="column col1"):
            model.fit(on_root(bad))
