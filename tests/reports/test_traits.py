import math
from collections import Counter
from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mpiclope.data.histograms import Histograms
from mpiclope.data.transactions import Transactions
from mpiclope.report.run.traits import Contrasts

N_ITEMS = 8
labelled_rows = st.lists(
    st.tuples(st.sets(st.integers(0, N_ITEMS - 1), min_size=1), st.integers(0, 4)), min_size=1, max_size=25
)


def prepared(labelled):
    """The contrasts, and the same clusters as lists of sets."""
    rows = [row for row, _ in labelled]
    labels = np.unique([label for _, label in labelled], return_inverse=True)[1].astype(np.int32)
    items = np.array([item for row in rows for item in row], np.int32)
    transactions = Transactions(np.cumsum([0, *map(len, rows)]), items, N_ITEMS)
    members = [[rows[t] for t in np.flatnonzero(labels == k)] for k in range(labels.max() + 1)]
    return Contrasts(Histograms.of(transactions, labels), N_ITEMS), members


def plain_traits(cluster, members):
    everyone = [row for rows in members for row in rows]
    found = []
    for item, count in sorted(Counter(item for row in members[cluster] for item in row).items()):
        share = count / len(members[cluster])
        lift = share / (sum(item in row for row in everyone) / len(everyone))
        found.append((item, count, share, lift))
    scores = {item: share * math.log(lift) for item, _, share, lift in found}
    telling = sorted((trait for trait in found if scores[trait[0]] >= 0.01), key=lambda t: -scores[t[0]])
    return telling + sorted((trait for trait in found if trait not in telling), key=lambda t: -t[1])


@given(labelled_rows, st.sampled_from([0, 1, 3, 10**30]), st.sampled_from([1, 7, 1000]))
def test_traits_are_those_of_the_plain_rule(labelled, most, block):
    contrasts, members = prepared(labelled)
    assert contrasts.by_size.tolist() == sorted(range(len(members)), key=lambda k: -len(members[k]))
    with patch("mpiclope.report.run.traits.BLOCK", block):
        traits = contrasts.traits(contrasts.by_size, most)
    found = list(zip(traits.items, traits.counts, traits.shares, traits.lifts, strict=True))
    for position, cluster in enumerate(contrasts.by_size):
        first, end = traits.starts[position : position + 2]
        assert found[first:end] == plain_traits(cluster, members)[:most]


@given(labelled_rows, st.integers(1, N_ITEMS))
def test_the_heat_map_gives_each_cluster_a_turn_and_true_shares(labelled, most):
    contrasts, members = prepared(labelled)
    clusters = contrasts.by_size
    ranked = [[trait[0] for trait in plain_traits(cluster, members)] for cluster in clusters]
    in_turn = [items[turn] for turn in range(N_ITEMS) for items in ranked if turn < len(items)]
    items = contrasts.telling_items(clusters, most)
    assert sorted(items) == sorted(list(dict.fromkeys(in_turn))[:most])
    expected = [[np.mean([item in row for row in members[k]]) for k in clusters] for item in items]
    assert contrasts.shares(clusters, items).tolist() == expected
