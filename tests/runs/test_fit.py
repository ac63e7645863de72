"""`mpiclope fit`, in this process."""

import errno
import gzip
import logging
import os
import re
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

from mpiclope import InputError
from mpiclope.core.files import edit_hdf5
from mpiclope.data.agreement import class_table
from mpiclope.records.run import Run

FIRST_PASS = (
    "256p 512e 768e 96e 96e 192e 1296e 432e 149p 192p 1146p 1p 288p 192e 223p 48e 72p 48e+32p 8p 8p 1497p "
    "192e 288e 32e 36p 8p 16e"
)


def files():
    return sorted(path.name for path in Path().iterdir())


def test_mushrooms_first_pass_is_the_published_table(command, data):
    said = command("fit --truth 1 -r 2.6 --max-passes 1 -o run.h5", data / "agaricus-lepiota.data").out
    run = Run.load(Path("run.h5"))
    cells = [[] for _ in range(run.n_clusters)]
    for cluster, kind, count in zip(*class_table(run.labels, run.input.truth.codes), strict=True):
        cells[cluster].append((run.input.truth.texts()[kind], count))
    assert " ".join("+".join(f"{n}{kind}" for kind, n in sorted(cell)) for cell in cells) == FIRST_PASS
    assert "27 clusters" in said
    assert "not converged" in said


def test_the_summary_says_that_a_mixture_made_the_clusters_and_what_fewer_keep(command):
    said = command("fit shoppers.csv -r 2 -k 4 --max-passes 1").out
    assert "4 clusters by a mixture model" in said
    shares = re.search(r"structure: 2 keep (\d+)%, 3 keep (\d+)%", said).groups()
    assert 0 < int(shares[0]) < int(shares[1]) < 100
    median = np.median(Run.load(Path("shoppers.h5")).tree.stability[:4])
    assert median > 0.9
    assert f"stability in refits (0 to 1): median {median:.2f}" in said
    assert "not converged" not in said


def test_the_file_describes_the_run(command):
    Path("till.dat.gz").write_bytes(gzip.compress(b"a b\nx y z\nb a c\ny z\n"))
    command("fit till.dat.gz -r 2 --seed 7 -o run.h5")
    with h5py.File("run.h5") as file:
        assert (file["labels"].dtype, list(file["labels"])) == (np.int32, [0, 1, 0, 1])
        assert file.attrs["profit"] == pytest.approx(2 * (5 * 2 / 3**2) / 4)
        facts = "format_version", "repulsion", "n_clusters", "n_ranks", "n_ranks_used", "converged"
        assert [file.attrs[name] for name in facts] == [2, 2, 2, 1, 1, True]
        assert 0 < file.attrs["fit_seconds"] < sum(phase[0] for phase in file["ranks/seconds"].values())
        names, clusters = file["items/names"].asstr()[:], file["clusters"]
        second = slice(*clusters["starts"][1:])
        histogram = zip(names[clusters["items"][second]], clusters["counts"][second], strict=True)
        assert dict(histogram) == {"x": 1, "y": 2, "z": 2}
        assert (list(clusters["sizes"]), list(file["passes/moves"])) == ([2, 2], [4, 0])
        assert file["settings"].attrs["seed"] == 7
        assert "till.dat.gz" in file["input/sources"].asstr()[()]
        assert all(file["ranks/seconds"][phase][0] > 0 for phase in ("read", "score", "write"))


def test_a_loaded_run_saves_the_same_file(command):
    command("fit shoppers.csv --truth segment -k 3 -o run.h5")
    Run.load(Path("run.h5"), identifiers=True).save(Path("again.h5"))

    def contents(path):
        with h5py.File(path) as file:
            names = ["/"]
            file.visit(names.append)
            names = set(names) - {"ranks/seconds/write", "checksums"}
            values = {name: file[name][()] for name in names if isinstance(file[name], h5py.Dataset)}
            return values, {name: dict(file[name].attrs) for name in names}

    np.testing.assert_equal(contents("again.h5"), contents("run.h5"))


def test_the_layout_page_names_all_that_the_file_holds(command):
    command("fit shoppers.csv --truth segment -k 3 -o run.h5")
    page = (Path(__file__).parents[2] / "docs" / "hdf5.md").read_text()
    with h5py.File("run.h5") as file:
        names = list(file.attrs)
        file.visit(names.append)
    words = {name.split("/")[-1] for name in names} - {"0"}
    assert {word for word in words if f"{word}`" not in page and f"{word}/" not in page} == set()


@pytest.mark.parametrize("damage", ["item", "label", "group", "cut"])
def test_a_damaged_run_is_refused(command, damage):
    command("fit shoppers.csv -r 2 -o run.h5")
    with edit_hdf5(Path("run.h5")) as file:
        file["clusters/items"][0] += 10**6 * (damage == "item")
        file["labels"][0] += 10**6 * (damage == "label")
        if damage == "group":
            del file["passes"]
    if damage == "cut":
        os.truncate("run.h5", 5000)
    with pytest.raises(InputError, match=r"run\.h5"):
        command("export run.h5 --labels labels.csv")


def test_labels_carry_the_identifier_and_keep_standard_output_to_themselves(command):
    said = command("fit shoppers.csv -r 2 --truth segment --labels -")
    Path("out.csv").write_text(said.out)
    written = pd.read_csv("out.csv")
    assert list(written["customer"]) == list(pd.read_csv("shoppers.csv")["customer"])
    assert list(written["cluster"]) == list(Run.load(Path("shoppers.h5")).labels)
    assert "purity" in said.err


def test_without_o_no_file_is_replaced(command):
    Path("shoppers.h5").write_text("someone's work")
    assert "wrote shoppers-2.h5" in command("fit shoppers.csv -r 2").out
    assert Path("shoppers.h5").read_text() == "someone's work"
    assert files() == ["shoppers-2.h5", "shoppers.csv", "shoppers.h5"]


def test_a_log_gets_a_plain_line_a_pass(command, caplog):
    caplog.set_level(logging.INFO, "mpiclope")
    said = command("fit shoppers.csv -r 2 -o run.h5")
    passes = Run.load(Path("run.h5")).clustering.passes
    lines = [line for line in caplog.messages if line.startswith("pass ")]
    assert [line.split(",")[0] for line in lines] == [
        f"pass {n}: moves {p.moves}" for n, p in enumerate(passes, 1)
    ]
    assert "\r" not in said.err


def test_a_column_name_cannot_steer_the_terminal(command):
    Path("odd.csv").write_text("a,\x1b[2Jclass\n" + "x,p\ny,q\n" * 3)
    said = command("fit odd.csv -r 2 --header --truth 2").out
    assert "\\x1b[2Jclass" in said
    assert "\x1b" not in said


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        *((f"shoppers.csv -r={r}", "repulsion must be") for r in ("0", "-1", "20.5", "nan", "inf")),
        ("shoppers.csv -r two", "invalid float"),
        ("shoppers.csv -k 0", "number of clusters"),
        ("shoppers.csv -k 301", "301 clusters"),
        ("shoppers.csv --max-passes 0", "passes"),
        ("shoppers.csv --window 0", "window"),
        ("shoppers.csv --truth nothing", "no column 'nothing'"),
        ("shoppers.csv --checkpoint-every nan", "--checkpoint-every"),
        ("absent.csv", "absent.csv"),
        ("empty.csv", "empty"),
        ("unknown.csv --format table --no-header", "no items to cluster"),
        ("shoppers.csv -o shoppers.csv", "it is an input"),
        ("shoppers.csv --labels ./shoppers.csv", "it is an input"),
        ("shoppers.csv --checkpoint shoppers.csv", "it is an input"),
        ("shoppers.csv --checkpoint unknown.csv", "unknown.csv"),
        ("shoppers.csv -o same --labels same", "two outputs"),
        ("shoppers.csv -o .", "folder"),
        ("shoppers.csv -o -", "standard output"),
        ("shoppers.csv --labels out.xlsx", ".parquet"),
        ("shoppers.csv --labels pipe", "not a regular file"),
        # The input is bad too, which shows that outputs are checked before it is read.
        ("empty.csv -o absent/run.h5", "cannot write absent/run.h5: No such file"),
        ("empty.csv --labels empty.csv/out.csv", "cannot write empty.csv/out.csv: Not a directory"),
        (f"empty.csv -o {'long' * 70}", "name too long"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(command, words, cause):
    Path("empty.csv").touch()
    Path("unknown.csv").write_text("?,?\n?,?\n")
    os.mkfifo("pipe")
    before = files()
    with pytest.raises(InputError, match=cause) as refusal:
        command(f"fit {words}")
    assert "\n" not in str(refusal.value)
    assert files() == before


@pytest.mark.parametrize(("lost", "kept"), [("out.csv", "run.h5"), ("run.h5", "out.csv")])
def test_an_output_that_fails_late_costs_no_other(command, monkeypatch, capsys, lost, kept):
    def fsync(descriptor):
        if any(os.path.samestat(os.fstat(descriptor), path.stat()) for path in Path().glob(f".{lost}*")):
            raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(InputError, match=f"cannot write {lost}: No space left on device; wrote {kept}"):
        command("fit shoppers.csv -r 2 -o run.h5 --labels out.csv")
    assert files() == sorted([kept, "shoppers.csv"])
    assert "clusters at r = 2" in capsys.readouterr().out
