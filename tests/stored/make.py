"""Writes the files of this folder: `python tests/stored/make.py`.

They stand for what users have kept, so later versions must read them as they are. When the format changes
on purpose, add new files beside them.
"""

import os
import signal
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from mpiclope.cli.main import main
from mpiclope.study import record

HOST = "node"
FIT = "fit shoppers.csv --truth segment -r 2.6"


def run(line, status=0):
    assert main(line.split()) == status


def rename_hosts(path):
    """Into a new file, since HDF5 keeps the bytes of what is overwritten."""
    study = record.load_study(path)
    record.create_study(path, study.grid)
    for point, measured in study.measured.items():
        execution = replace(measured.execution, hosts=[HOST] * point.ranks)
        record.save_measurement(path, point, replace(measured, execution=execution))
    for ranks, costs in study.costs.items():
        record.save_costs(path, ranks, costs)


if __name__ == "__main__":
    os.chdir(Path(__file__).parent)
    run("generate shoppers -n 120 --truth -o shoppers.csv")
    with patch("platform.node", lambda: HOST):
        run(f"{FIT} -o run.h5")
        run(f"{FIT} -k 4 -o regrouped.h5")
    with patch("mpiclope.cli.progress.Progress.on_pass", lambda *_: signal.raise_signal(signal.SIGUSR1)):
        run(f"{FIT} -o stopped.h5", 75)
    Path("study.h5").unlink(missing_ok=True)
    run("study shoppers.csv --truth segment -r 2.6 --window 8 --ranks 2 --repeats 1")
    rename_hosts(Path("study.h5"))
