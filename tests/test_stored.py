"""Files that an earlier version wrote still open, and mean what they meant."""

import logging
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from combinations import command

from mpiclope import CLOPE
from mpiclope.histograms import Histograms
from mpiclope.mpi import Ranks
from mpiclope.output.run import Run
from mpiclope.readers.files import read_files
from mpiclope.report.study import page
from mpiclope.study.record import load_study

STORED = Path(__file__).parent / "stored"


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))


@pytest.mark.parametrize(("name", "regrouped"), [("run.h5", False), ("regrouped.h5", True)])
def test_a_run_opens_whole(name, regrouped):
    run = Run.load(Path(name), identifiers=True)
    dataset = read_files(["shoppers.csv"], known=run.codebook)
    assert (run.digest, run.settings.repulsion, run.mixture is not None) == (dataset.digest, 2.6, regrouped)
    assert run.truth.cells().equals(dataset.truth.cells())
    assert run.identifiers[0].cells().equals(dataset.identifiers[0].cells())
    np.testing.assert_equal(vars(run.histograms), vars(Histograms.of(dataset.transactions, run.labels)))
    assert sum(cluster["size"] for cluster in CLOPE.load(name).describe(None)) == 120

    command(Ranks(), f"predict {name} shoppers.csv --labels labels.csv")
    assert np.loadtxt("labels.csv", int, delimiter=",", skiprows=1, usecols=1).tolist() == run.labels.tolist()
    command(Ranks(), f"report {name} -o page.html")
    assert "drink=cola" in Path("page.html").read_text()


def test_a_checkpoint_resumes(caplog):
    with caplog.at_level(logging.INFO, "mpiclope"):
        command(Ranks(), "fit shoppers.csv --truth segment -r 2.6 -o stopped.h5 --resume")
    assert "resuming in pass 2" in caplog.text
    assert Run.load(Path("stopped.h5")).labels.tolist() == Run.load(Path("run.h5")).labels.tolist()


def test_a_study_opens_whole():
    study = load_study(Path("study.h5"))
    assert (study.pending(), study.failed, study.disagreements()) == ([], {}, [])
    assert [measured.execution.hosts for measured in study.measured.values()] == [["node"], ["node"] * 2]
    assert {measured.n_clusters for measured in study.measured.values()} == {
        Run.load(Path("run.h5")).n_clusters
    }
    assert len(page(Path("study.h5")).tables["strong"].rows) == 2


def test_they_name_no_host_or_folder():
    for name in ("run.h5", "regrouped.h5"):
        assert Run.load(Path(name)).execution.hosts == ["node"]
    for path in Path().glob("*.h5*"):
        assert not re.search(rb"/[a-z]{3,}/", path.read_bytes()), path
