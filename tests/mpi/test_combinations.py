import pytest
from combinations import check

from mpiclope.core.mpi import Ranks, world

pytestmark = pytest.mark.mpi


@pytest.mark.parametrize(
    ("layout", "options"),
    [
        ("table", "--method rw-clope --replicas 2 -r 2 -k 3"),
        ("baskets", "--method rw-clope"),
        ("long", "--method p-clope --blocks 2 -r 2 --polish --shuffle"),
    ],
)
def test_options_work_together_or_are_refused(tmp_path, monkeypatch, layout, options):
    monkeypatch.chdir(tmp_path)
    check(Ranks(), world(), layout, options)
