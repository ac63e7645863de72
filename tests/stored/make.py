"""Writes one small file of every kind, and the labels that each predicts, into a folder for this version.

The files stand for what users have kept, so later versions must read them as they are: add a folder at each
release, and never write an old one again. Files name their host, so give this one a neutral name:

    unshare --map-root-user --uts sh -c 'hostname node && python tests/stored/make.py'
"""

import logging
import os
import signal
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np

from mpiclope import __version__
from mpiclope.cli.main import main

TABLE = "shoppers.csv --truth segment"
RUNS = {
    "plain": (f"fit {TABLE} -r 2.6", "new-shoppers.csv"),
    "regrouped": (f"fit {TABLE} -r 2.6 -k 4", "new-shoppers.csv"),
    "weighted": (f"fit {TABLE} -r 2.6 --weights entropy", "new-shoppers.csv"),
    "baskets": ("fit baskets.dat -r 1.3", "new-baskets.dat"),
    "kmeans": ("kmeans points.csv --truth group -k 3", "new-points.csv"),
}


class SignalAfterAPass(logging.Handler):
    def emit(self, record):
        if record.getMessage().startswith("pass 1:"):
            signal.raise_signal(signal.SIGUSR1)


def run(line, status=0):
    assert main(line.split()) == status


def write_points(name, seed):
    random = np.random.default_rng(seed)
    groups = random.integers(3, size=90)
    table = np.column_stack((np.arange(90), random.normal(3 * np.eye(3)[groups]), groups))
    np.savetxt(name, table, "%d,%.3f,%.3f,%.3f,g%d", header="id,x,y,z,group", comments="")


if __name__ == "__main__":
    folder = Path(__file__).parent / __version__
    folder.mkdir()
    os.chdir(folder)
    for seed, prefix in enumerate(("", "new-")):
        run(f"generate shoppers -n 120 --seed {seed} --truth -o {prefix}shoppers.csv")
        run(f"generate baskets -n 150 --seed {seed} -o {prefix}baskets.dat")
        write_points(f"{prefix}points.csv", seed)
    for name, (line, new_rows) in RUNS.items():
        run(f"{line} -o {name}.h5")
        run(f"predict {name}.h5 {new_rows} --scores --labels {name}.predicted.csv")
    run(f"encode {TABLE} -o encoded.h5")
    run(f"sweep {TABLE} -r 1.5,2.6 -o sweep.h5")
    for name in (*RUNS, "sweep"):
        with Path(f"{name}.shown.json").open("w") as file, redirect_stdout(file):
            run(f"show {name}.h5 --json --top 12")
    run(f"study {TABLE} -r 2.6 --window 8 --ranks 2 --repeats 1")
    logging.getLogger("mpiclope").addHandler(SignalAfterAPass())
    run(f"fit {TABLE} -r 2.6 -o stopped.h5", 75)
