"""Runs tests/mpi under the launcher. Plain pytest would skip them all, and still exit 0."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

# A report for each rank. `python -m mpi4py` aborts the job when one rank fails, or the rest would hang.
ON_EACH_RANK = """
import sys, pytest
from mpi4py import MPI
size, reports, *words = sys.argv[1:]
assert MPI.COMM_WORLD.size == int(size), "the launcher does not belong to this MPI library"
rank = MPI.COMM_WORLD.rank
sys.exit(int(pytest.main([*words, f"--junit-xml={reports}/{rank}.xml", f"--basetemp={reports}/{rank}"])))
"""
OPTIONS = "tests/mpi -x -q --with-mpi --timeout 200 --timeout-method=thread -p no:cacheprovider"


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_every_mpi_test_passes_on_every_rank(python, tmp_path, ranks):
    words = "-m", "mpi4py", "-c", ON_EACH_RANK, ranks, tmp_path, *OPTIONS.split()
    python(*words, ranks=ranks, cwd=Path(__file__).parents[1])
    for rank in range(ranks):
        counts = ElementTree.parse(tmp_path / f"{rank}.xml").find("testsuite").attrib
        assert int(counts["tests"]) > 0
        assert [counts[outcome] for outcome in ("skipped", "failures", "errors")] == ["0"] * 3
