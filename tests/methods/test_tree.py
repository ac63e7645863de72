from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpiclope import CLOPE
from mpiclope.core.errors import InputError
from mpiclope.data.tree import MergeTree
from mpiclope.records.levels import at_level
from mpiclope.records.run import Run


def random_tree(n_leaves, seed):
    rng, live, merges = np.random.default_rng(seed), list(range(n_leaves)), []
    for node in range(n_leaves, 2 * n_leaves - 1):
        merges.append([live.pop(rng.integers(len(live))) for _ in range(2)])
        live.append(node)
    gains = np.arange(n_leaves, dtype=float)
    return MergeTree(
        np.array(merges, np.int32).reshape(-1, 2), gains, gains / 9, rng.random(2 * n_leaves - 1)
    )


@given(st.integers(1, 12), st.integers(0, 99), st.data())
def test_a_level_of_a_level_is_that_of_the_whole_tree(n_leaves, seed, data):
    tree = random_tree(n_leaves, seed)
    middle = data.draw(st.integers(1, n_leaves))
    top = data.draw(st.integers(1, middle))
    upper = tree.above(middle)
    assert upper.is_sound(middle)
    assert list(dict.fromkeys(tree.cut(top))) == list(range(top))
    assert upper.cut(top)[tree.cut(middle)].tolist() == tree.cut(top).tolist()
    assert upper.above(top).stability.tolist() == tree.above(top).stability.tolist()


def test_a_level_is_stored_and_predicts_its_own_labels(tmp_path):
    rows = np.random.default_rng(0).integers(4, size=(200, 6))
    run = replace(CLOPE(n_clusters=6).fit(rows).run_, tree=random_tree(6, 0))
    at_level(run, 3).save(tmp_path / "three.h5")
    three = CLOPE.load(tmp_path / "three.h5")
    assert three.labels_.tolist() == run.tree.cut(3)[run.labels].tolist() == three.predict(rows).tolist()
    assert three.cluster_sizes_.tolist() == np.bincount(three.labels_).tolist()
    assert three.run_.tree.gains.tolist() == run.tree.gains[:3].tolist()
    with pytest.raises(InputError, match="levels of 1 to 6 clusters, not 7"):
        at_level(run, 7)
    with pytest.raises(InputError, match="no merge tree"):
        at_level(replace(run, tree=None), 2)


def test_a_stored_tree_that_is_none_is_refused(tmp_path):
    tree = random_tree(3, 0)
    run = CLOPE(n_clusters=3).fit(np.eye(3)).run_
    replace(run, tree=replace(tree, merges=tree.merges[::-1])).save(tmp_path / "run.h5")
    with pytest.raises(InputError, match="damaged"):
        Run.load(tmp_path / "run.h5")
