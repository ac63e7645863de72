from pathlib import Path

import pytest

from mpiclope import generate
from mpiclope.cli.main import parse
from mpiclope.core.mpi import Ranks


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs a command in this process, in a folder that holds shoppers.csv, and returns what it printed."""
    monkeypatch.chdir(tmp_path)
    generate.write("shoppers", Path("shoppers.csv"), 300, truth=True)

    def run(line, *words):
        args = parse([*line.split(), *map(str, words)])
        args.run(Ranks(), args)
        return capsys.readouterr()

    return run
