from itertools import product

import pytest
from combinations import LAYOUTS, METHODS, OPTIONS, check

from mpiclope.core.mpi import Ranks

# A third of the triples holds every pair. Weights are refused on baskets, so they get all of the table's.
CASES = [
    (layout, f"{method} {options}")
    for (a, layout), (b, method), (c, options) in product(*map(enumerate, (LAYOUTS, METHODS, OPTIONS)))
    if (a + b + c) % 3 == 0 or (layout == "table" and "rw-clope" in method)
]


@pytest.mark.parametrize(("layout", "options"), CASES)
def test_options_work_together_or_are_refused(tmp_path, monkeypatch, layout, options):
    monkeypatch.chdir(tmp_path)
    check(Ranks(), Ranks(), layout, options)
