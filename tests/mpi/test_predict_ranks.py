from argparse import Namespace
from itertools import islice

import numpy as np
import pytest
from cases import job

from mpiclope import generate
from mpiclope.cli import predicted
from mpiclope.core import mpi
from mpiclope.core.errors import InputError
from mpiclope.data.dataset import Dataset
from mpiclope.data.labelled import LabelledRows
from mpiclope.methods import fitting
from mpiclope.options.fit import Settings
from mpiclope.prediction.predict import Predictor

pytestmark = pytest.mark.mpi


@pytest.mark.parametrize(
    ("rows", "settings"),
    [
        (generate.census_like(6000), Settings(3.1)),
        (generate.baskets(6000), Settings(1.6)),
        (generate.census_like(600, columns=12), Settings(2, weights="entropy", max_passes=3)),
        (generate.census_like(600, columns=12), Settings(2, n_clusters=4)),
    ],
)
def test_each_rank_gets_what_one_process_gives_its_rows(rows, settings):
    ranks, fitted = mpi.world(), Dataset.of(rows[: len(rows) // 2])
    whole = job(fitted.transactions)
    run = ranks.from_root(
        lambda: fitting.fit(whole, settings).record(whole, fitted.description).without_rows()
    )
    alone, predictor = Predictor(run).predict(mpi.Ranks(), Dataset.of(rows), surprise=True), Predictor(run)
    all_on_root = slice(len(rows) if ranks.is_root else 0)
    uneven = slice(30 * ranks.rank**2, 30 * (ranks.rank + 1) ** 2)
    one_row = slice(int(ranks.rank == ranks.size - 1))
    for own in all_on_root, uneven, one_row:
        found = predictor.predict(ranks, Dataset.of(rows[own]), surprise=True)
        np.testing.assert_equal(
            found._asdict(), {name: values[own] for name, values in alone._asdict().items()}
        )


@pytest.mark.parametrize("n_written", [0, 1, 99])
def test_no_rank_waits_for_a_root_that_fails_to_write(monkeypatch, n_written):
    def write(_, blocks):
        list(islice(blocks, n_written))
        raise InputError("the disk is full")

    def batches():
        for _ in range(3):
            ranks.allgather(None)
            yield predicted.Batch(LabelledRows(np.zeros(2, np.int32)), None), None

    ranks = mpi.world()
    monkeypatch.setattr(predicted, "write_parts", write)
    with pytest.raises(InputError, match="the disk is full"):
        predicted.deliver(ranks, Namespace(labels="out.csv"), batches(), None)
