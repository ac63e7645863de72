"""All-or-nothing writes: leftovers, permissions, and a write that fails at any byte."""

import os
import subprocess
import sys

import h5py
import pytest

from mpiclope import InputError
from mpiclope.core import files as store

# In a process of its own, since HDF5 crashes at exit if it has seen a failed write.
FAIL_AT_EVERY_SIZE = """
import resource, sys, numpy as np
from pathlib import Path
from mpiclope import InputError
from mpiclope.core import files as store

def create():
    with store.create_hdf5(path, "checkpoint") as file:
        file["labels"] = np.arange(3000)
        file.update({f"group{n}/note": "text" for n in range(5)})

def edit():
    with store.edit_hdf5(path) as file:
        file["more"] = np.arange(1000)

path = Path(sys.argv[1])
for write in create, edit:
    create()
    good = path.read_bytes()
    for limit in *range(0, len(good), 499), len(good) - 1, *[len(good) + 4000] * (write is edit):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, -1))
        try:
            write()
        except InputError as error:
            assert str(error) == f"cannot write {path}: File too large"
        else:
            sys.exit(f"{write.__name__} wrote past {limit}")
        assert path.read_bytes() == good and list(path.parent.iterdir()) == [path]
    resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
"""


def test_a_write_may_fail_at_any_byte(python, tmp_path):
    assert python("-c", FAIL_AT_EVERY_SIZE, tmp_path / "file.h5").stderr == ""


def write(path, text):
    with store.replacing(path) as temporary:
        temporary.write_text(text)


def test_only_abandoned_temporary_files_are_removed(tmp_path):
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        pass
    elsewhere = f"{int(store._HOST, 16) ^ 1:08x}"
    killed, old, recent, other = (
        tmp_path / f".{name}.{host}-{ended.pid}-0000000{n}.tmp"
        for n, (name, host) in enumerate(
            [("a", store._HOST), ("a", elsewhere), ("a", elsewhere), ("b", store._HOST)]
        )
    )
    for path in killed, old, recent, other:
        path.touch()
    os.utime(old, (0, 0))
    with store.replacing(tmp_path / "a") as live:
        live.write_text("slow")
        write(tmp_path / "a", "quick")
    assert set(tmp_path.iterdir()) == {tmp_path / "a", recent, other}
    assert (tmp_path / "a").read_text() == "slow"


def test_a_private_file_stays_private(tmp_path):
    (tmp_path / "a").touch(0o600)
    write(tmp_path / "a", "secret")
    assert (tmp_path / "a").stat().st_mode & 0o777 == 0o600


def test_a_path_through_a_file_is_one_clear_error(tmp_path):
    (tmp_path / "a").touch()
    with pytest.raises(InputError, match="Not a directory"):
        write(tmp_path / "a" / "b", "")


def test_a_file_with_checksums_is_still_plain_hdf5(tmp_path):
    with store.create_hdf5(tmp_path / "a", "checkpoint") as file:
        file["labels"] = [1, 2]
    with h5py.File(tmp_path / "a") as file:
        assert list(file["labels"]) == [1, 2]
