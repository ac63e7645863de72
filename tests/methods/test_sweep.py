import json

import h5py
import numpy as np
import pytest
from browser import rendered
from cases import job
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from mpiclope.cli.main import parse
from mpiclope.core.errors import InputError
from mpiclope.core.mpi import Ranks
from mpiclope.methods.search import search
from mpiclope.options.fit import Settings
from mpiclope.readers.files import read_files
from mpiclope.records.sweep import Sweep


def run(*words):
    args = parse(list(map(str, words)))
    args.run(Ranks(), args)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    run("generate", "shoppers", "-n", 400, "-o", folder / "shoppers.csv")
    run("encode", folder / "shoppers.csv", "--truth", "segment", "-o", folder / "input.h5")
    run("sweep", folder / "input.h5", "-r", "1.1:2.7:0.4", "-o", folder / "sweep.h5")
    return folder


def test_each_point_is_the_fit_at_its_repulsion(folder):
    dataset, sweep = read_files([folder / "input.h5"]), Sweep.load(folder / "sweep.h5")
    assert [point.repulsion for point in sweep.points] == [1.1, 1.5, 1.9, 2.3, 2.7]
    assert sweep.base_rate == np.bincount(dataset.truth.codes).max() / 400
    with h5py.File(folder / "sweep.h5") as file:
        stored = file["labels"][:]
    for point, labels in zip(sweep.points, stored, strict=True):
        seeds = np.random.default_rng(0).integers(2**63, size=2)
        asked = [Settings(point.repulsion), *(Settings(point.repulsion, shuffle=True, seed=s) for s in seeds)]
        fit, *shuffled = (search(job(dataset.transactions), each).clustering for each in asked)
        assert np.array_equal(labels, fit.labels)
        assert (point.n_clusters, point.profit) == (len(set(labels)), fit.profit)
        assert point.nmi == pytest.approx(normalized_mutual_info_score(dataset.truth.codes, labels))
        assert point.stability == pytest.approx(
            np.mean([adjusted_rand_score(labels, s.labels) for s in shuffled])
        )


def test_the_best_of_the_default_range_saves_what_the_default_fit_does(folder):
    run("sweep", folder / "input.h5", "--shuffles", 0, "-o", folder / "default.h5")
    chosen = search(job(read_files([folder / "input.h5"]).transactions), Settings())
    best = Sweep.load(folder / "default.h5").best
    assert best.score == pytest.approx(chosen.tree.gains[-1], abs=3 * best.score_error)


def test_the_page_has_every_curve(folder):
    run("report", folder / "sweep.h5", "-o", folder / "sweep.html")
    seen = rendered(folder / "sweep.html")
    titles = {"Clusters", "Selection score (bits a row)", "Stability under shuffling", "Purity", "NMI"}
    assert titles <= set(seen.figures["sweep"])
    counts = [str(point.n_clusters) for point in Sweep.load(folder / "sweep.h5").points]
    assert [row[1] for row in seen.tables["points-table"]] == ["Clusters", *counts]


def test_what_was_not_measured_is_left_out(folder, capfd):
    path = folder / "bare.h5"
    run("sweep", folder / "shoppers.csv", "-r", 2, "--shuffles", 0, "-o", path)
    assert not {"NMI", "Stability"} & set(capfd.readouterr().out.split())
    run("show", path, "--json")
    (point,) = json.loads(capfd.readouterr().out)["points"]
    assert point["nmi"] is point["stability"] is None
    run("report", path, "-o", folder / "bare.html")
    assert "NMI" not in (folder / "bare.html").read_text()


@pytest.mark.parametrize(
    "text", ["3:1:1", "1:2:0", "1:2", "0:2:1", "nan", "1:inf:1", "1:2:1e-99", "1:2:1e-9", "x", ""]
)
def test_a_bad_range_is_refused(text):
    with pytest.raises(InputError, match="--repulsions"):
        parse(["sweep", "input", "-r", text])


def test_the_input_is_never_replaced(folder):
    with pytest.raises(InputError, match="it is an input"):
        run("sweep", folder / "input.h5", "-o", folder / "input.h5")
