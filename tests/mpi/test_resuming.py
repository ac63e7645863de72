from functools import partial

import pytest
import resuming
from cases import forced

from mpiclope.core.mpi import Ranks, world
from mpiclope.engine.layouts import TableLayout
from mpiclope.options.fit import Settings

pytestmark = pytest.mark.mpi
# On 3 or 4 ranks, a point's group divides again for its replicas.
swept = partial(resuming.swept, Settings(replicas=3, polish=True, max_passes=2), 0)


def test_groups_within_groups_write_checkpoints_that_any_ranks_resume(tmp_path):
    ranks = world()
    with forced(TableLayout, block_rows=30):
        expected, copies = resuming.with_every_checkpoint(ranks, swept, tmp_path)
        chosen = [path for path, _ in copies[1 :: len(copies) // 4]]
        for path in chosen[ranks.rank :: ranks.size]:
            assert resuming.run(Ranks(), swept, path)[0] == expected, path.name
        for path in chosen[1::2]:
            assert resuming.run(ranks, swept, path)[0] == expected, path.name
