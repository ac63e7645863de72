"""`CLOPE(comm=...)`."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone

from mpiclope import CLOPE, InputError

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
