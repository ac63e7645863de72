import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plain_lloyd import ALGORITHMS, plain_labels, plain_lloyd, problems
from sklearn.cluster import KMeans, kmeans_plusplus

from mpiclope.core.mpi import Ranks
from mpiclope.data.rows import JobRows
from mpiclope.kmeans.extent import extent_of
from mpiclope.kmeans.lloyd import cluster, predict
from mpiclope.kmeans.tree import MAX_DEPTH, build
from mpiclope.options.kmeans import PRUNINGS, KMeansSettings


def fit(points, start, iterations=10, algorithm="auto", **options):
    options = KMeansSettings(len(start), iterations, algorithm=algorithm, **options)
    return cluster(Ranks(), np.array(points, float), options, np.array(start, float))


def blobs(n, d, groups=20, spread=0.05, seed=0):
    rng = np.random.default_rng(seed)
    return rng.random((groups, d))[rng.integers(groups, size=n)] + rng.normal(0, spread, (n, d))


@settings(max_examples=300)
@given(problems(), st.sampled_from([1, 3, 15]), st.sampled_from([1, 5, 64]), st.sampled_from(PRUNINGS))
def test_every_algorithm_is_plain_lloyd(problem, iterations, leaf_size, pruning):
    points, start = problem
    labels, centres, n_iterations = plain_lloyd(points, start, iterations)
    squares = np.zeros_like(centres)
    np.add.at(squares, labels, (points - centres[labels]) ** 2)
    for algorithm in (*ALGORITHMS, "auto"):
        found = fit(points, start, iterations, algorithm, leaf_size=leaf_size, pruning=pruning)
        assert found.labels.tolist() == labels.tolist()
        assert found.n_iterations == n_iterations
        assert found.sizes.tolist() == np.bincount(labels, minlength=len(start)).tolist()
        np.testing.assert_allclose(found.centres, centres, rtol=1e-15)
        np.testing.assert_allclose(found.squares, squares, rtol=1e-5, atol=1e-12 * squares.max())


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    ("d", "iterations", "tolerance"), [(2, 10, 0), (5, 300, 0), (32, 4, 0), (3, 300, 1e-3)]
)
def test_centres_are_scikit_learns(algorithm, d, iterations, tolerance):
    points = blobs(6000, d, spread=0.05 * d**0.5)
    theirs = KMeans(25, init=points[:25], n_init=1, max_iter=iterations, tol=tolerance).fit(points)
    ours = fit(points, points[:25], iterations, algorithm, tolerance=tolerance)
    assert ours.sizes.all()
    np.testing.assert_allclose(ours.centres, theirs.cluster_centers_, rtol=0, atol=1e-9)
    assert ours.labels.tolist() == theirs.labels_.tolist()
    assert ours.inertia == pytest.approx(theirs.inertia_, rel=1e-10)
    assert ours.n_iterations == theirs.n_iter_


@pytest.mark.parametrize("seed", range(6))
def test_bounds_hold_over_a_long_run_from_a_poor_start(seed):
    """Centres that start in one corner travel far, in and out of the leaves' candidates."""
    points = blobs(4000, 2 + seed % 2, spread=0.1, seed=seed)
    start = points[np.argsort(points.sum(axis=1))[:50]]
    direct, *others = (fit(points, start, 300, algorithm, leaf_size=16) for algorithm in ALGORITHMS)
    assert direct.converged and direct.n_iterations > 30
    assert all(np.array_equal(other.centres, direct.centres) for other in others)
    assert all(other.moves.tolist() == direct.moves.tolist() for other in others)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
class TestAwkwardData:
    def test_a_tie_goes_to_the_lowest_index(self, algorithm):
        assert fit([[1], [0], [2]], [[2], [0]], 5, algorithm).labels.tolist() == [0, 1, 0]
        assert fit([[1], [0], [2]], [[0], [2]], 5, algorithm).labels.tolist() == [0, 0, 1]

    def test_an_emptied_cluster_keeps_its_centre(self, algorithm):
        found = fit([[2.4], [3], [7], [7.6]], [[0], [5], [10]], 10, algorithm)
        assert found.sizes.tolist() == [2, 0, 2]
        assert found.centres[1] == 5

    def test_repeated_points_do_not_pass_between_equal_centres(self, algorithm):
        found = fit(
            np.repeat([[0.1, 0.7], [0.3, 0.9]], 999, 0), [[0.1, 0.7]] * 3 + [[0.3, 0.9]], 9, algorithm
        )
        assert (found.n_iterations, found.inertia, found.sizes.tolist()) == (2, 0, [999, 0, 0, 999])

    def test_an_offset_costs_no_more_than_its_own_rounding(self, algorithm):
        near = np.round(blobs(20_000, 2) * 2**20) / 2**20
        offset = np.array([2.0**31, -(2.0**31)])
        here, there = (fit(points, points[:5], 1, algorithm) for points in (near, near + offset))
        assert np.abs(there.centres - offset - here.centres).max() <= 2 * np.spacing(2.0**31)
        assert there.inertia == pytest.approx(here.inertia, rel=1e-5)


@pytest.mark.parametrize("d", [1, 2, 7, 300])
@pytest.mark.parametrize("distance", [0, 1e3, 1e7])
def test_screening_leaves_near_ties_to_float64(d, distance):
    rng = np.random.default_rng(d)
    centres = np.vstack((rng.normal(size=(2, d)) + distance, -np.ones((1, d)) * (9 + distance)))
    nudges = rng.normal(size=(3000, d)) * 10.0 ** rng.uniform(-15, -2, (3000, 1))
    points = centres[:2].mean(axis=0) + nudges
    labels, distances = predict(Ranks(), points, centres)
    assert labels.tolist() == plain_labels(points, centres).tolist()
    np.testing.assert_allclose(distances, np.linalg.norm(points - centres[labels], axis=1))


@pytest.mark.parametrize(
    "points", [blobs(3000, 3), np.ones((500, 2)), 1.5 ** np.arange(-400.0, 400)[:, None]]
)
def test_a_node_describes_its_points(points):
    tree, order = build(ordered := points.copy(), extent_of(JobRows.of(Ranks(), points)), 4)
    assert np.array_equal(ordered, points[order]) and len(set(order)) == len(points)
    depths = np.zeros(len(tree.left), int)
    for node, (start, stop) in enumerate(tree.spans):
        inside = ordered[start:stop]
        assert np.array_equal(tree.low[node], inside.min(0)) and np.array_equal(
            tree.high[node], inside.max(0)
        )
        np.testing.assert_allclose(tree.coarse[node] + tree.fine[node], inside.sum(0), rtol=1e-13)
        np.testing.assert_allclose(tree.squares[node], inside.var(0) * len(inside), atol=1e-12)
        if child := tree.left[node]:
            assert tree.spans[child : child + 2].ravel().tolist() == [
                start,
                *[tree.spans[child, 1]] * 2,
                stop,
            ]
            assert (tree.high[child] < tree.low[child + 1]).any()
            depths[child : child + 2] = depths[node] + 1
    assert depths.max() <= MAX_DEPTH


def test_distances_are_counted_and_saved():
    points = blobs(20_000, 4, spread=0.02)
    counts = {name: fit(points, points[:32], 10, name, leaf_size=64).distances.mean() for name in ALGORITHMS}
    minimax = fit(points, points[:32], 10, "tree", leaf_size=64, pruning="minimax").distances.mean()
    assert counts["direct"] == 20_000 * 32
    assert counts["tree"] < minimax < counts["direct"] / 8
    assert counts["hybrid"] < counts["tree"] and counts["p-cluster"] < counts["direct"] / 1.5


def test_the_default_follows_the_data():
    tight, diffuse = blobs(20_000, 4), blobs(20_000, 24, spread=2)
    assert fit(tight, tight[:64]).algorithm == "tree"
    assert fit(diffuse, diffuse[:64]).algorithm == "direct"
    assert fit(diffuse[:2000], diffuse[:64], 300).algorithm == "p-cluster"


class TestSeeding:
    def seeded(self, points, k, seed=0):
        return cluster(Ranks(), points, KMeansSettings(k, 1, seed=seed))

    def test_the_seed_decides(self):
        points = blobs(2000, 3)
        first, again, other = (self.seeded(points, 10, seed).centres for seed in (1, 1, 2))
        assert np.array_equal(first, again) and not np.array_equal(first, other)

    def test_it_starts_as_well_as_scikit_learns(self):
        points = blobs(20_000, 6, groups=60, spread=0.02)
        ours = [self.seeded(points, 60, seed).inertias[0] for seed in range(12)]
        theirs = [kmeans_plusplus(points, 60, random_state=seed)[0] for seed in range(12)]
        assert np.mean(ours) < 1.1 * np.mean([(predict(Ranks(), points, c)[1] ** 2).sum() for c in theirs])

    def test_a_lone_far_point_is_found(self):
        points = np.vstack((blobs(50_000, 2), [[1e4, 0]]))
        assert all(1 in self.seeded(points, 3, seed).sizes for seed in range(5))

    @pytest.mark.parametrize(("distinct", "k"), [(1, 3), (5, 5), (5, 8), (600, 600)])
    def test_no_point_is_taken_twice_while_another_is_left(self, distinct, k):
        found = self.seeded(np.repeat(blobs(distinct, 2), 3, axis=0), k)
        assert (np.count_nonzero(found.sizes), found.inertia) == (distinct, 0)
