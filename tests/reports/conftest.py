from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from reading import digest_of

from mpiclope.cli.main import parse
from mpiclope.core.mpi import Ranks
from mpiclope.data.columns import Column
from mpiclope.data.dataset import InputDescription
from mpiclope.data.histograms import Histograms
from mpiclope.driver import Clustering, Pass
from mpiclope.options.fit import Settings
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.python import read_python
from mpiclope.records.execution import Execution
from mpiclope.records.run import Run


@pytest.fixture(scope="session")
def store():
    """Stores a run with the given labels, so that a test can choose the clusters to be shown."""

    def save(
        path, baskets, labels, classes=None, truth_name="class", truth=None, notes=(), sources=(), **changes
    ):
        dataset, labels = read_python(baskets, ReadOptions(format="baskets")), np.array(labels, np.int32)
        histograms, settings = Histograms.of(dataset.transactions, labels), Settings(repulsion=2)
        k = len(histograms)
        passes = [Pass(len(labels), 0.5, k, 0.25), Pass(0, 0.5, k, 0.125)]
        truth = truth or (classes and Column.of_texts(truth_name, classes))
        run = Run(
            asked=settings,
            settings=settings,
            clustering=Clustering(labels, np.arange(k), 0.5, passes, True, [k]),
            histograms=histograms,
            mixture=None,
            input=InputDescription(dataset.codebook, truth, notes=notes, sources=sources),
            execution=Execution.gather(Ranks()),
            fit_seconds=0.375,
            digest=digest_of(dataset),
        )
        replace(run, **changes).save(path)
        return path

    return save


@pytest.fixture
def shop(store, tmp_path):
    """Small enough to work out by hand. Everyone buys a bag, and one basket is empty."""
    baskets = ["tea bag", "beer nuts bag", "beer bag", "", "tea nuts bag", "beer nuts bag"]
    classes = ["day", "night", "night", "day", "day", "day"]
    return store(tmp_path / "shop.h5", [basket.split() for basket in baskets], [0, 1, 1, -1, 0, 1], classes)


@pytest.fixture(scope="session")
def subscribers(tmp_path_factory):
    """A real fit with two profiles. Its `frame` is the input with each row's cluster."""
    folder = tmp_path_factory.mktemp("subscribers")
    table, run, labels = (folder / name for name in ("subscribers.csv", "run.h5", "labels.csv"))
    reading, fitting = ["--id", "customer", "--profile", "left", "--profile", "spend"], ["-k", 6]
    run_command("generate", "subscribers", "-n", 1500, "-o", table)
    run_command("fit", table, *reading, *fitting, "-o", run, "--labels", labels)
    frame = pd.read_csv(table).merge(pd.read_csv(labels))
    return SimpleNamespace(table=table, run=run, frame=frame, reading=reading, fitting=fitting)


def run_command(*words):
    args = parse(list(map(str, words)))
    args.run(Ranks(), args)


@pytest.fixture
def command(capsys):
    """Runs a command in this process, and returns what it printed."""

    def run(*words):
        run_command(*words)
        return capsys.readouterr().out

    return run
