"""JobRows gives the same answers however the rows are spread, ranks with none included."""

import numpy as np
import pytest
from cases import baskets, job
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from mpiclope.core.mpi import world
from mpiclope.data.copies import Copies
from mpiclope.data.histograms import Histograms
from mpiclope.data.rows import JobRows
from mpiclope.records import version_1

pytestmark = pytest.mark.mpi


def listed(transactions):
    return [row.tolist() for row in np.split(transactions.items, transactions.starts[1:])[:-1]]


@settings(phases=[Phase.generate], max_examples=40)
@given(case=baskets, cuts=st.lists(st.integers(0, 80), min_size=3, max_size=3), wanted=st.integers(0, 80))
def test_the_spread_changes_nothing(case, cuts, wanted):
    ranks, whole = world(), case.transactions
    bounds = [0, *sorted(cuts[: ranks.size - 1]), len(whole) + 80]
    mine = slice(bounds[ranks.rank], bounds[ranks.rank + 1])
    rows, labels = JobRows.of(ranks, whole[mine]), np.arange(len(whole), dtype=np.int32) % 4 - 1

    assert (len(rows), rows.n_filled, rows.n_cells) == (
        len(whole),
        sum(map(bool, case.rows)),
        len(whole.items),
    )
    assert [row for block in rows.blocks(7) for row in listed(block)] == case.rows[mine]
    np.testing.assert_equal(vars(rows.histograms(labels[mine])), vars(Histograms.of(whole, labels)))
    assert rows.sizes(labels[mine]).tolist() == np.bincount(labels[labels >= 0]).tolist()

    places, sampled = rows.sample(wanted, np.random.default_rng(1))
    assert places.tolist() == job(whole).sample(wanted, np.random.default_rng(1))[0].tolist()
    assert len(places) == min(wanted, rows.n_filled)
    assert listed(sampled) == [case.rows[place] for place in places if case.rows[place]]
    assert rows.pick(labels[mine], places).tolist() == labels[places].tolist()

    lengths, workers = rows.map(lambda block: (block.lengths, np.full(len(block), ranks.rank)))
    assert lengths.tolist() == whole.lengths[mine].tolist()
    busiest = np.bincount(np.concatenate(ranks.allgather(workers))).max()
    assert busiest <= max(1.1 * len(whole) / ranks.size, -(-len(whole) // ranks.size))
    assert (rows.digest, version_1.digest(rows)) == (job(whole).digest, version_1.digest(job(whole)))

    copies = Copies(rows, 2)
    assert listed(copies.rows.own) == case.rows[copies.rows.first :][: len(copies.rows.own)]
    assert (len(copies.rows), np.ptp(np.diff(copies.rows.bounds)) <= 1) == (len(whole), True)
    for group in range(copies.groups.count):
        marked = copies.of(labels[mine]) + copies.groups.number
        assert copies.back_from(group, marked).tolist() == (labels[mine] + group).tolist()
    copies.groups.free()
