"""`CLOPE(comm=...)`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.base import clone

from mpiclope import CLOPE, InputError, KMeans

pytestmark = pytest.mark.mpi
rng = np.random.default_rng(0)
BASKETS = [set(rng.choice(12, 4).tolist()) for _ in range(200)]


@pytest.fixture
def comm():
    """Not the world, whose ranks it reverses, and which unlike any other can be pickled."""
    from mpi4py import MPI

    reversed_world = MPI.COMM_WORLD.Split(0, -MPI.COMM_WORLD.rank)
    yield reversed_world
    reversed_world.Free()


@pytest.mark.parametrize(
    "options", [{"repulsion": 2, "window": 8}, {"repulsion": 2, "distribute": "rows"}, {"n_clusters": 3}]
)
def test_the_root_supplies_the_data_and_every_rank_gets_the_model(comm, options):
    model, alone = clone(CLOPE(comm=comm, **options)), CLOPE(**options)
    assert model.comm is comm
    for batch in (BASKETS[:150], BASKETS[150:]):
        model.partial_fit(None if comm.rank else batch)
        assert np.array_equal(model.labels_, alone.partial_fit(batch).labels_)
        assert (model.profit_, model.run_.execution.n_ranks) == (alone.profit_, comm.size)
    twin = pickle.loads(pickle.dumps(model))
    assert (twin.comm, model.comm) == (None, comm)
    mine = BASKETS[comm.rank :: comm.size]
    assert np.array_equal(model.predict(mine), alone.predict(mine))
    assert np.array_equal(twin.predict(mine), alone.predict(mine))


def test_bad_data_on_the_root_raises_on_every_rank(comm):
    with pytest.raises(InputError, match="no rows"):
        CLOPE(2, comm=comm).fit(BASKETS if comm.rank else [])


def test_only_the_root_opens_the_file(comm, tmp_path):
    alone = CLOPE(2).fit(BASKETS)
    if not comm.rank:
        alone.save(tmp_path / "run.h5")
    loaded = CLOPE.load("absent.h5" if comm.rank else tmp_path / "run.h5", comm)
    assert np.array_equal(loaded.labels_, alone.labels_)


def own_part(comm, rows):
    """Uneven, and none for the root of several ranks."""
    cuts = [len(rows) * max(rank - 1, 0) ** 2 // max(comm.size - 1, 1) ** 2 for rank in range(comm.size)]
    return rows[cuts[comm.rank] : [*cuts, len(rows)][comm.rank + 1]]


def joined(comm, labels):
    return np.concatenate(comm.allgather(labels)).tolist()


def as_matrix(baskets):
    return csr_array(np.array([[item in row for item in range(12)] for row in baskets]).reshape(-1, 12))


@pytest.mark.parametrize("make", [list, as_matrix])
def test_with_local_rows_each_rank_gets_the_labels_of_its_own(comm, tmp_path, make):
    model, alone = CLOPE(2, comm=comm, local_rows=True), CLOPE(2)
    for batch in (BASKETS[:150], BASKETS[150:]):
        own = own_part(comm, batch)
        assert len(model.partial_fit(make(own)).labels_) == len(own)
        assert joined(comm, model.labels_) == alone.partial_fit(make(batch)).labels_.tolist()
    assert model.describe() == alone.describe()
    model.save(tmp_path / "run.h5")
    assert CLOPE.load(tmp_path / "run.h5", comm).labels_.tolist() == alone.run_.labels.tolist()
    if comm.size > 1:
        with pytest.raises(InputError, match="only one rank's labels"):
            pickle.loads(pickle.dumps(model)).save(tmp_path / "part.h5")


def test_local_rows_take_weights_and_must_have_the_same_columns(comm):
    frame, weights = pd.DataFrame({"kind": list("abcd") * 50, "pay": np.arange(200) / 7}), np.arange(200) % 3
    model = CLOPE(2, comm=comm, local_rows=True).fit(
        own_part(comm, frame), sample_weight=own_part(comm, weights)
    )
    alone = CLOPE(2).fit(frame, sample_weight=weights)
    assert (joined(comm, model.labels_), list(model.item_names_)) == (
        list(alone.labels_),
        list(alone.item_names_),
    )
    if comm.size > 1:
        with pytest.raises(InputError, match="differ in their columns"):
            model.fit(frame.add_prefix(str(comm.rank)))


def test_kmeans_takes_local_rows(comm, tmp_path):
    points = np.random.default_rng(1).normal(size=(300, 2))
    model, alone = KMeans(4, comm=comm, local_rows=True), KMeans(4).fit(points)
    assert model.fit_transform(own := own_part(comm, points)).shape == (len(own), 4)
    assert joined(comm, model.labels_) == alone.labels_.tolist()
    model.save(tmp_path / "run.h5")
    assert KMeans.load(tmp_path / "run.h5", comm).labels_.tolist() == alone.labels_.tolist()


@pytest.mark.parametrize("local_rows", [False, True])
def test_keys_are_found_on_whichever_rank_passed_their_lines(comm, local_rows):
    frame = pd.DataFrame({"who": [*range(30), *[0] * 170], "what": list("abcd") * 50})
    passed = own_part(comm, frame) if local_rows else None if comm.rank else frame
    keys = CLOPE(2, basket="who", item="what", comm=comm, local_rows=local_rows).fit(passed).keys_
    assert (joined(comm, keys) if local_rows else keys.tolist()) == list(range(30))
