"""No output costs the user a file or harms a terminal."""

import os
import pty
import shutil
from pathlib import Path

import h5py
import pytest

from mpiclope import CLOPE, InputError


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("fit shoppers.csv -r 2 -o mine.csv", "holds text, and not HDF5"),
        ("fit shoppers.csv -r 2 -o theirs.h5", "not written by mpiclope"),
        ("fit shoppers.csv -r 2 -o encoded.h5", "is a dataset file"),
        ("fit shoppers.csv -r 2 --checkpoint run.h5", "is a run file"),
        ("fit shoppers.csv -r 2 --labels run", "holds HDF5, and not text"),
        ("fit shoppers.csv -r 2 --labels photo", "holds binary data"),
        ("sweep shoppers.csv -o run.h5", "is a run file"),
        ("encode shoppers.csv -o run.h5", "is a run file"),
        ("generate letters -o run", "holds HDF5"),
        ("generate letters -o run.h5", "is a run file"),
        ("export run --model mine.csv", "holds text"),
        ("export run --model run.h5", "holds a run's labels"),
        ("export run.h5 --clusters run", "holds HDF5"),
    ],
)
def test_a_file_of_another_kind_is_not_replaced(command, line, reason):
    shutil.copy("shoppers.csv", "mine.csv")
    h5py.File("theirs.h5", "w").close()
    Path("photo").write_bytes(b"\xff\xd8\0")
    command("encode shoppers.csv -o encoded.h5")
    command("fit shoppers.csv -r 2 -o run.h5")
    shutil.copy("run.h5", "run")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(InputError, match=f"^cannot write .*{reason}"):
        command(line)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_save_keeps_a_csv_and_load_shares_a_file_with_h5py(command):
    model = CLOPE(2).fit([["a"], ["b"]])
    with pytest.raises(InputError, match="holds text"):
        model.save("shoppers.csv")
    Path("model").touch()
    model.save("model")
    model.save("model")
    with h5py.File("model"):
        assert CLOPE.load("model").labels_.tolist() == [0, 1]


def test_what_a_launcher_pipes_in_is_not_replaced(command, mpiclope):
    before = Path("shoppers.csv").read_bytes()
    with Path("shoppers.csv").open() as source:
        done = mpiclope("fit", "-", "--labels", "shoppers.csv", ranks=2, stdin=source, check=False)
    assert (done.returncode, Path("shoppers.csv").read_bytes()) == (2, before)
    assert "piped in" in done.stderr


@pytest.mark.parametrize("name", ["labels.csv", "labels.tsv.gz", "labels.parquet"])
def test_a_piped_command_replaces_its_own_earlier_output(command, name):
    for _ in range(2):
        source, sink = os.pipe()
        os.write(sink, b"a b\nb c\nx y\n")
        os.close(sink)
        assert (
            f"wrote run.h5 and {name}" in command(f"fit /dev/fd/{source} -r 2 -o run.h5 --labels {name}").out
        )
        os.close(source)


def test_identifiers_reach_a_terminal_without_their_controls(command, mpiclope, python):
    Path("in.csv").write_text("id,kind\n\x1b[2Jone\x9b,a\ntwo,b\né,a\n")
    command("fit in.csv --header --id id -r 2 -o run.h5")
    assert "\x1b[2Jone" in command("predict run.h5 in.csv").out
    ours, theirs = pty.openpty()
    mpiclope("predict", "run.h5", "in.csv", preexec_fn=lambda: os.dup2(theirs, 1))
    for shown in os.read(ours, 4096).decode(), mpiclope("predict", "run.h5", "in.csv", ranks=1).stdout:
        assert shown.split() == ["id,cluster", r"\x1b[2Jone\x9b,0", "two,1", "é,0"]


def test_a_closed_standard_output_is_one_line_and_loses_no_result(command, mpiclope):
    done = mpiclope("fit", "shoppers.csv", "-r", 2, check=False, preexec_fn=lambda: os.close(1))
    assert (done.returncode, "Traceback" in done.stderr) == (2, False)
    assert done.stderr.splitlines()[-1].startswith("mpiclope: cannot write to standard output")
    assert len(CLOPE.load("shoppers.h5").labels_) == 300
