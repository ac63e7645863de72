import numpy as np
import pytest

from mpiclope.cli import fit
from mpiclope.cli.main import parse
from mpiclope.core.errors import InputError
from mpiclope.options.fit import Settings


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        *(({"repulsion": r}, "repulsion") for r in (0, -1, 20.1, float("nan"), 10**400, "2", True)),
        *(({"n_clusters": k}, "number of clusters") for k in (0, 2.5, "3", True)),
        ({"max_passes": None}, "passes"),
        ({"window": 0}, "window"),
        ({"distribute": "columns"}, "auto or clusters or rows"),
        ({"seed": -1}, "seed"),
        ({"shuffle": "no"}, "shuffle"),
        ({"method": "k-modes"}, "clope or p-clope or rw-clope"),
        ({"weights": True}, "none or entropy"),
        ({"method": "p-clope", "blocks": 9}, "blocks"),
        ({"blocks": 3}, "only the method p-clope"),
        ({"method": "p-clope", "replicas": 2}, "one for each order"),
        ({"method": "rw-clope", "polish": True}, "entropy weights"),
    ],
)
def test_a_refusal_names_the_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        Settings(**options)


def test_numpy_values_become_plain_ones():
    settings = Settings(np.float32(2.5), np.int64(3), shuffle=np.True_, method="RW-CLOPE")
    assert repr(settings) == repr(Settings(2.5, 3, shuffle=True, method="rw-clope"))


@pytest.mark.parametrize(
    ("options", "meaning"),
    [
        ({}, (0, 0, False)),
        ({"method": "p-clope"}, (4, 0, False)),
        ({"method": "rw-clope"}, (0, 6, True)),
        ({"method": "rw-clope", "replicas": 2, "weights": "none"}, (0, 2, False)),
        ({"replicas": 3}, (0, 3, False)),
        ({"weights": "entropy"}, (0, 0, True)),
    ],
)
def test_what_each_method_means(options, meaning):
    settings = Settings(**options)
    assert (settings.n_blocks, settings.n_shuffles, settings.weighted) == meaning
    single = settings.single_order()
    assert (single.n_blocks, single.n_shuffles, single.weighted) == (0, 0, settings.weighted)


def test_options_give_the_settings_back():
    settings = Settings(0.1 + 0.2, 4, 7, 16, True, 5, "p-clope", 3, None, "none", True)
    assert fit.settings(parse(["fit", "input", *settings.options()])) == settings
