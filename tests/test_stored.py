"""Files that a release wrote still open, and mean what they meant. tests/stored/make.py wrote them."""

import json
import logging
import re
import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from cases import job
from combinations import command
from stored.make import RUNS, TABLE

from mpiclope import CLOPE, InputError, KMeans
from mpiclope.core.mpi import Ranks
from mpiclope.data.histograms import Histograms
from mpiclope.options.study import Case
from mpiclope.readers.files import read_files
from mpiclope.records import version_1
from mpiclope.records.run import Run
from mpiclope.records.study import load_study
from mpiclope.report.study.page import page

RELEASES = sorted(Path(__file__).parent.glob("stored/[0-9]*"))


@pytest.fixture(autouse=True, params=RELEASES, ids=lambda folder: folder.name)
def in_a_copy(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "stored"))


def labels_in(name):
    with h5py.File(name) as file:
        return file["labels"][:].tolist()


def keys_in(name):
    """Every group, data set and attribute, but for the counts of collectives and the libraries loaded."""
    with h5py.File(name) as file:
        paths = ["/"]
        file.visit(paths.append)
        keys = {*paths, *(f"{path}@{key}" for path in paths for key in file[path].attrs)}
    return {key for key in keys if not re.search("collectives/|versions@", key)}


def assert_holds(found, stored):
    """A later version may show more, but all that was shown stays."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(found[key], value)
    elif isinstance(stored, list):
        for pair in zip(found, stored, strict=True):
            assert_holds(*pair)
    else:
        assert found == pytest.approx(stored)


@pytest.mark.parametrize("name", ["plain", "regrouped", "weighted"])
def test_a_run_opens_whole(name):
    run = Run.load(Path(f"{name}.h5"), identifiers=True)
    dataset = read_files(["shoppers.csv"], known=run.codebook)
    assert (run.digest, run.settings.repulsion) == (version_1.digest(job(dataset.transactions)), 2.6)
    assert (run.mixture is not None, run.settings.weighted) == (name == "regrouped", name == "weighted")
    assert run.input.truth.cells().equals(dataset.truth.cells())
    assert run.input.identifiers[0].cells().equals(dataset.identifiers[0].cells())
    np.testing.assert_equal(vars(run.histograms), vars(Histograms.of(dataset.transactions[:], run.labels)))
    assert sum(cluster["size"] for cluster in CLOPE.load(f"{name}.h5").describe(None)) == 120
    command(Ranks(), f"report {name}.h5 -o page.html")
    assert "drink=cola" in Path("page.html").read_text()


@pytest.mark.parametrize("name", RUNS)
def test_a_run_predicts_what_it_did(name):
    command(Ranks(), f"predict {name}.h5 {RUNS[name][1]} --scores --labels now.csv")
    then = pd.read_csv(f"{name}.predicted.csv")
    assert then["cluster"].nunique() > 2
    pd.testing.assert_frame_equal(pd.read_csv("now.csv")[then.columns], then, rtol=1e-12)


@pytest.mark.parametrize("name", ["plain", "regrouped", "weighted", "kmeans"])
def test_an_estimator_predicts_the_same(name):
    frame = pd.read_csv(RUNS[name][1])
    model, X = (KMeans, frame[["x", "y", "z"]]) if name == "kmeans" else (CLOPE, frame)
    then = pd.read_csv(f"{name}.predicted.csv")["cluster"]
    assert model.load(f"{name}.h5").predict(X).tolist() == then.tolist()


@pytest.mark.parametrize("name", [*RUNS, "sweep"])
def test_it_is_shown_as_it_was(name, capsys):
    command(Ranks(), f"show {name}.h5 --json --top 12")
    assert_holds(json.loads(capsys.readouterr().out), json.loads(Path(f"{name}.shown.json").read_text()))
    command(Ranks(), f"report {name}.h5 -o page.html")
    assert "<svg" in Path("page.html").read_text()


@pytest.mark.parametrize(
    ("name", "line"),
    [
        *((name, line) for name, (line, _) in RUNS.items()),
        ("encoded", f"encode {TABLE}"),
        ("sweep", f"sweep {TABLE} -r 1.5,2.6"),
    ],
)
def test_a_new_file_has_every_key_that_the_stored_one_has(name, line):
    command(Ranks(), f"{line} --id 1 -o now.h5" if ".csv" in line else f"{line} -o now.h5")
    assert keys_in(f"{name}.h5") - keys_in("now.h5") == set()


def test_an_encoded_input_gives_the_same_clusters():
    command(Ranks(), "fit encoded.h5 -r 2.6 -o now.h5")
    assert labels_in("now.h5") == labels_in("plain.h5")
    now, then = (Run.load(Path(name), identifiers=True) for name in ("now.h5", "plain.h5"))
    assert now.codebook.item_names == then.codebook.item_names
    assert now.digest == job(read_files(["shoppers.csv"], known=then.codebook).transactions).digest
    assert now.input.truth.cells().equals(then.input.truth.cells())
    assert now.input.identifiers[0].cells().equals(then.input.identifiers[0].cells())


def test_a_checkpoint_resumes(caplog):
    with caplog.at_level(logging.INFO, "mpiclope"):
        command(Ranks(), f"fit {TABLE} -r 2.6 -o stopped.h5 --resume")
    assert "resuming in pass 2" in caplog.text
    assert labels_in("stopped.h5") == labels_in("plain.h5")


def test_a_checkpoint_is_not_resumed_with_row_weights():
    pd.read_csv(TABLE.split()[0], dtype=str, na_filter=False).assign(w=2).to_csv("weighted.csv", index=False)
    table = " ".join(["weighted.csv", *TABLE.split()[1:]])
    with pytest.raises(InputError, match="of another fit"):
        command(Ranks(), f"fit {table} --row-weights w -r 2.6 -o stopped.h5 --resume")


def test_a_study_opens_whole():
    study = load_study(Path("study.h5"))
    assert (study.pending(), study.failed, study.disagreements()) == ([], {}, [])
    assert [measured.execution.hosts for measured in study.measured.values()] == [["node"], ["node"] * 2]
    assert {measured.n_clusters for measured in study.measured.values()} == {max(labels_in("plain.h5")) + 1}
    assert len(page(Path("study.h5")).tables["strong"].rows) == 2
    assert {measured.way for measured in study.measured.values()} == {"clusters"}
    generated = replace(study.grid, own=None, series=("strong", "weak"))
    assert (
        generated.strong()
        == [*generated.weak()]
        == [Case("census", 128_000, 3.1), Case("baskets", 96_000, 2)]
    )


def test_they_name_no_host_or_folder():
    for name in (*RUNS, "sweep"):
        with h5py.File(f"{name}.h5") as file:
            assert list(file["ranks/hosts"].asstr()) == ["node"]
    for path in Path().glob("*.h5*"):
        assert not re.search(rb"/[a-z]{3,}/", path.read_bytes()), path
