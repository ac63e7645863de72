import csv
import errno
import json
import os
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from browser import rendered
from plain_lloyd import plain_labels, plain_lloyd

from mpiclope import KMeans
from mpiclope.cli.main import parse
from mpiclope.core.errors import InputError
from mpiclope.core.files import edit_hdf5
from mpiclope.core.mpi import Ranks
from mpiclope.records.kmeans import KMeansRun

RNG = np.random.default_rng(0)
KINDS = RNG.integers(3, size=300)
POINTS = (np.array([[0, 0, 5], [8, 0, 5], [0, 9, -2]])[KINDS] + RNG.normal(size=(300, 3))).round(3)
FRAME = pd.DataFrame(POINTS, columns=["x", "y", "z"])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("points.csv", index=False)
    np.save("points.npy", POINTS)
    np.save("start.npy", POINTS[:4])


def command(line):
    args = parse(line.split())
    args.run(Ranks(), args)


def refusal(line):
    with pytest.raises(InputError) as raised:
        command(line)
    assert "\n" not in str(raised.value)
    return str(raised.value)


def rows(name):
    return list(csv.DictReader(Path(name).read_text().splitlines()))


def write_hdf5(name, **arrays):
    with h5py.File(name, "w") as file:
        file.update(arrays)


def write_halves(name):
    np.save("first.npy", POINTS[:100])
    np.save(name, POINTS[100:])


WRITERS = {
    "in.csv": lambda name: FRAME.to_csv(name, index=False),
    "bare.csv": lambda name: FRAME.to_csv(name, index=False, header=False),
    "numbered.csv": lambda name: pd.DataFrame(POINTS).to_csv(name, index=False),
    "numbered-indexed.csv": pd.DataFrame(POINTS).to_csv,
    "indexed.csv": FRAME.to_csv,
    "in.csv.gz": lambda name: FRAME.rename_axis("Customer ID").to_csv(name),
    "german.csv": lambda name: FRAME.to_csv(name, index=False, sep=";", decimal=",", encoding="utf-8-sig"),
    "in.txt": lambda name: np.savetxt(name, POINTS),
    "in.parquet": FRAME.to_parquet,
    "in.npy": lambda name: np.save(name, np.asfortranarray(POINTS.astype(">f8"))),
    "first.npy second.npy": write_halves,
    "--ignore 1 wide.npy": lambda name: np.save(name, np.column_stack((KINDS, POINTS))),
    "in.h5": lambda name: write_hdf5(name, **{"deep/points": POINTS, "kinds": KINDS}),
    "--dataset b two.hdf5": lambda name: write_hdf5(name, a=POINTS[::-1], b=POINTS),
}


@pytest.mark.parametrize("words", WRITERS)
def test_every_format_gives_plain_lloyd(words):
    WRITERS[words](words.split()[-1])
    command(f"kmeans {words} -k 4 --init start.npy --iterations 3 -o run.h5")
    labels, centres, _ = plain_lloyd(POINTS, POINTS[:4], 3)
    with h5py.File("run.h5") as file:
        assert file["labels"].dtype == np.int32 and file["labels"][:].tolist() == labels.tolist()
        np.testing.assert_allclose(file["centres"], centres, rtol=1e-14)
        assert file.attrs["inertia"] == pytest.approx(((POINTS - centres[labels]) ** 2).sum())
        assert (file.attrs["kind"], file.attrs["n_clusters"], file.attrs["n_ranks"]) == ("kmeans", 4, 1)


def test_a_start_may_be_a_table_in_another_order_or_an_earlier_run():
    FRAME[["z", "x", "y"]][:4].to_csv("start.csv", index=False)
    command("kmeans points.csv --init start.csv --iterations 1")
    command("kmeans points.csv --init points.h5 --iterations 2")
    np.testing.assert_allclose(
        KMeansRun.load("points-2.h5").clustering.centres, plain_lloyd(POINTS, POINTS[:4], 3)[1]
    )


@pytest.mark.parametrize(
    ("text", "words", "message"),
    [
        ("x,y\n1,2\n3,NaN\n", "-k 1", "row 2, column y: the value is missing or NaN"),
        ("x,y\n1,2\n3,4\n,5\n", "-k 1", "row 3, column x: the value is missing"),
        ("x,y\n1,2\n-inf,4\n", "-k 1", "row 2, column x: the value is infinity"),
        ("x,y\n1,2\n3,1e200\n", "-k 1", "row 2, column y: 1e+200 is beyond"),
        ("x,y\n1e-200,0\n0,1e-190\n", "-k 1", "too small"),
        ("x,town\n1,Brno\n3,Oslo\n", "-k 1", "row 1, column town: 'Brno' is not a number (--id"),
        ("x,y\n1,2\n3,4\n", "-k 3", "cannot make 3 clusters of 2 points"),
        ("0,1,2,3\n4,1,2,2\n5,3,1,0\n", "-k 1", "--header or --no-header"),
        ("x,y\n1,2\n3,4\n", "-k 0", "number of clusters"),
        ("x,y\n1,2\n3,4\n", "", "-k"),
        ("x,y\n1,2\n3,4\n", "-k 1 --ignore x --ignore y", "no column"),
        ("x,y\n1,2\n3,4\n", "-k 1 --tolerance nan", "tolerance"),
        ("x,y\n1,2\n3,4\n", "-k 1 --bins 3", "--bins is for categorical data"),
        ("x,y\n1,2\n3,4\n", "-k 1 --dataset a", "--dataset is for an HDF5 file"),
        ("x,y\n1,2\n3,4\n", "-k 1 -o in.csv", "it is an input"),
        ("x,y\n1,2\n3,4\n", "--init start.npy -o start.npy", "it is an input"),
        ("x,y\n1,2\n3,4\n", "--init start.npy", "--init: the input has 3 columns"),
        ("x,y,z\n1,2,3\n3,4,5\n", "-k 2 --init start.npy", "centres are 4 x 3, but 2 clusters"),
        ("x,y\n1,2\n3,4\n", "--init none.npy", "--init: cannot read none.npy: No such file"),
    ],
)
def test_a_bad_table_or_option_is_named(text, words, message):
    Path("in.csv").write_text(text)
    assert message in refusal(f"kmeans in.csv {words}")
    assert not list(Path().glob("*.h5")) and Path("in.csv").read_text() == text


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.npy", lambda name: np.save(name, [[1, 2], [np.nan, 3]]), "row 2, column col1"),
        ("a.npy", lambda name: np.save(name, np.zeros((2, 2, 2))), "3-D"),
        ("a.npy", lambda name: np.save(name, np.zeros((0, 2))), "no points"),
        ("a.npy", lambda name: np.save(name, [["a"]]), "not a matrix of numbers"),
        ("a.npy", lambda name: np.save(name, np.array([[None]])), "cannot read a.npy"),
        ("a.npy", lambda name: Path(name).write_bytes(Path("points.npy").read_bytes()[:900]), "cannot read"),
        ("a.h5", lambda name: Path(name).write_text("1,2"), "cannot read a.h5"),
        (
            "a.h5",
            lambda name: write_hdf5(name, p=POINTS, q=POINTS),
            "--dataset must name the points; it has p, q",
        ),
        ("points.csv a.npy", lambda name: np.save(name, POINTS), "cannot be joined"),
        ("points.npy a.npy", lambda name: np.save(name, KINDS), "a.npy has 1 column, unlike points.npy"),
    ],
)
def test_a_bad_matrix_is_named(name, write, message):
    write(name.split()[-1])
    assert message in refusal(f"kmeans {name} -k 1")


def test_a_serial_number_is_left_out_only_by_its_name(capsys):
    FRAME.rename_axis("id").to_csv("named.csv")
    FRAME.rename_axis("day").to_csv("days.csv")
    command("kmeans named.csv -k 3 --labels labels.csv")
    assert "3 dimensions" in (out := capsys.readouterr().out) and "left out as an identifier: id" in out
    assert rows("labels.csv")[7]["id"] == "7"
    for line in ("named.csv --numeric id", "days.csv"):
        command(f"kmeans {line} -k 3")
        assert "4 dimensions" in capsys.readouterr().out


def test_a_first_point_may_count_from_0(capsys):
    Path("grid.csv").write_text("".join(f"{x},{x + 1}\n" for x in range(30)))
    command("kmeans grid.csv -k 2")
    assert "30 points" in capsys.readouterr().out


def test_the_summary_tells_of_a_cap_and_of_empty_clusters(capsys):
    command("kmeans points.npy -k 30 --iterations 1")
    assert "still moving after 1 iteration" in capsys.readouterr().out
    np.save("same.npy", np.ones(9))
    command("kmeans same.npy -k 3")
    assert "2 clusters of 3 found no distinct point left" in capsys.readouterr().out


@pytest.fixture
def labelled(capsys):
    frame = FRAME.rename(columns={"z": "<b>$z$\x1b"}).assign(kind=np.array(["ash", "elm", "oak"])[KINDS])
    frame = frame.assign(name=[f"p{row}" for row in range(300)])
    frame.to_csv("trees.csv", index=False)
    command("kmeans trees.csv -k 3 --truth kind --id name -o run.h5")
    assert "purity 300 of 300" in capsys.readouterr().out
    return frame


def test_predict_finds_columns_by_name_or_place(labelled):
    centres = KMeansRun.load("run.h5").clustering.centres
    expected = plain_labels(POINTS, centres)
    labelled.iloc[:, ::-1].assign(extra="text").to_csv("turned.csv", index=False)
    for source in ("points.npy", "trees.csv", "turned.csv"):
        command(f"predict run.h5 {source} --scores --labels out.csv")
        assert [int(row["cluster"]) for row in rows("out.csv")] == expected.tolist()
    distances = [float(row["distance"]) for row in rows("out.csv")]
    np.testing.assert_allclose(distances, np.linalg.norm(POINTS - centres[expected], axis=1))
    assert rows("out.csv")[5]["name"] == "p5"
    assert "lacks columns" in refusal("predict run.h5 points.csv")
    np.save("narrow.npy", POINTS[:, :2])
    assert "2 columns" in refusal("predict run.h5 narrow.npy")


def test_show(labelled, capsys):
    command("show run.h5 --json")
    shown, labels = json.loads(capsys.readouterr().out), KMeansRun.load("run.h5").clustering.labels
    assert [cluster["size"] for cluster in shown["clusters"]] == sorted(np.bincount(KINDS), reverse=True)
    assert shown["explained"] == pytest.approx(1 - shown["inertia"] / (300 * POINTS.var(axis=0).sum()))
    for cluster in shown["clusters"]:
        own = POINTS[labels == cluster["cluster"]]
        scores = (own.mean(axis=0) - POINTS.mean(axis=0)) / POINTS.std(axis=0)
        assert cluster["centre"] == pytest.approx(own.mean(axis=0))
        assert cluster["radius"] == pytest.approx(own.var(axis=0).sum() ** 0.5)
        assert [trait["deviations"] for trait in cluster["traits"]] == pytest.approx(
            sorted(scores, key=abs)[::-1]
        )
    command("show run.h5 --top 1")
    out = capsys.readouterr().out
    assert "Not listed: 2 clusters" in out and "purity 100.0%" in out and "\x1b" not in out


def test_the_report_in_a_browser(labelled):
    command("report run.h5 -o run.html")
    seen = rendered(Path("run.html").absolute())
    assert [int(row[1]) for row in seen.tables["centres-table"][1:]] == sorted(
        np.bincount(KINDS), reverse=True
    )
    assert "<b>$z$" in seen.text and "first principal component" in seen.figures["map"]


@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (90, 2)])
def test_the_estimator_and_the_commands_share_one_file(shape, capsys):
    model = KMeans(min(shape[0], 40)).fit(points := RNG.random(shape))
    model.save("run.h5")
    np.save("new.npy", points)
    for line in ("show run.h5", "report run.h5 -o run.html", "predict run.h5 new.npy --labels out.csv"):
        command(line)
    assert [int(row["cluster"]) for row in rows("out.csv")] == model.labels_.tolist()
    assert "holds no classes" in refusal("show run.h5 --truth")


@pytest.mark.parametrize(("lost", "kept"), [("out.csv", "run.h5"), ("run.h5", "out.csv")])
def test_an_output_that_fails_late_costs_no_other(monkeypatch, capsys, lost, kept):
    def fsync(descriptor):
        if any(os.path.samestat(os.fstat(descriptor), path.stat()) for path in Path().glob(f".{lost}*")):
            raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr(os, "fsync", fsync)
    said = refusal("kmeans points.csv -k 3 -o run.h5 --labels out.csv")
    assert said == f"cannot write {lost}: No space left on device; wrote {kept}"
    assert Path(kept).exists() and not Path(lost).exists()
    assert "3 clusters, inertia" in capsys.readouterr().out


def test_a_damaged_run_is_refused():
    command("kmeans points.npy -k 3 -o run.h5")
    with edit_hdf5(Path("run.h5")) as file:
        file["centres"] = file.pop("centres")[:, :2]
    assert "is damaged" in refusal("predict run.h5 points.npy")


def test_ranks_fit_predict_and_fail_together(mpiclope):
    command("kmeans points.csv -k 5 --labels one.csv")
    mpiclope("kmeans", "points.csv", "-k", 5, "-o", "run.h5", "--labels", "three.csv", ranks=3)
    predicted = mpiclope("predict", "run.h5", "points.npy", ranks=2).stdout
    assert Path("one.csv").read_text() == Path("three.csv").read_text() == predicted
    failed = mpiclope("kmeans", "points.csv", "-k", 301, ranks=2, check=False)
    assert failed.returncode == 2 and failed.stderr.count("301 clusters of 300 points") == 1


def test_clope_and_kmeans_load_only_what_they_need(python):
    loaded = "import sys; print(*sys.modules)"
    clope = python(
        "-c", f"import mpiclope.cli.predict, mpiclope.cli.fit, mpiclope.methods.fitting; {loaded}"
    ).stdout
    assert "mpiclope.kmeans" not in clope
    ours = python(
        "-c", f"from mpiclope.cli.main import main; main('kmeans points.csv -k 2'.split()); {loaded}"
    )
    assert "mpiclope.kmeans.lloyd" in ours.stdout
    assert not {"sklearn", "pandas", "matplotlib"} & set(ours.stdout.split())
