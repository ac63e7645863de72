"""Checksums: damage is noticed in whatever is read, and only there. benchmarks/damage.py tries far more."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from mpiclope import InputError
from mpiclope.cli.main import parse
from mpiclope.core.files import check_hdf5, create_hdf5, edit_hdf5, open_hdf5
from mpiclope.core.mpi import Ranks
from mpiclope.records.hdf5 import append

NUMBERS = np.arange(300_000)
TEXTS = [f"text {number}" for number in range(5000)]


@pytest.fixture
def path(tmp_path):
    with create_hdf5(tmp_path / "file.h5", "run") as file:
        file["numbers"] = NUMBERS
        for first in range(0, len(TEXTS), 1000):
            append(file, "texts", np.array(TEXTS[first : first + 1000], object), h5py.string_dtype())
    return tmp_path / "file.h5"


def zero(path, content):
    whole = path.read_bytes()
    assert content in whole
    path.write_bytes(whole.replace(content, bytes(len(content))))


def test_a_sample_of_damages_to_every_kind_of_file(python):
    said = python("-m", "benchmarks.damage", 28, cwd=Path(__file__).parents[1]).stdout
    harmless, refused, *others = map(int, said.split("| All |")[1].replace("|", " ").split())
    assert (harmless + refused, others) == (28, [0, 0, 0]), said
    assert refused > 14


def test_a_slice_is_checked_by_itself(path):
    zero(path, NUMBERS[150_000:150_064].tobytes())
    with open_hdf5(path) as file:
        assert np.array_equal(file["numbers"][200_000:], NUMBERS[200_000:])
    for part in slice(150_010, 150_011), slice(None):
        with pytest.raises(InputError, match="is damaged: the 64 kB from"), open_hdf5(path) as file:
            file["numbers"][part]


def test_text_is_checked_too_and_an_edit_does_not_hide_the_damage(path):
    zero(path, b"text 4321")
    with pytest.raises(InputError, match="is damaged"), open_hdf5(path) as file:
        file["texts"][:]
    with pytest.raises(InputError, match="is damaged"), edit_hdf5(path):
        pass


def test_another_program_may_open_it_for_writing_and_may_change_it_by_deleting_the_checksums(path):
    h5py.File(path, "a").close()
    check_hdf5(path)
    with h5py.File(path, "a") as file:
        file.attrs["owner"] = "me"
    with pytest.raises(InputError, match="not as mpiclope wrote them"), open_hdf5(path):
        pass
    with h5py.File(path, "a") as file:
        del file["checksums"]
    with open_hdf5(path) as file:
        assert (file.attrs["owner"], file["texts"].asstr()[:].tolist()) == ("me", TEXTS)


INDEXES = {
    "fit encoded.h5 -r 2": "starts items codebook/columns truth/codes",
    "show plain.h5": "labels truth/codes items/columns",
    "predict weighted.h5 new-shoppers.csv": "clusters/starts clusters/items clusters/counts clusters/sizes",
    "predict regrouped.h5 new-shoppers.csv": "clusters/ages mixture/starts mixture/components mixture/labels",
    "show kmeans.h5": "labels truth/codes",
}


@pytest.mark.parametrize(("line", "key"), [(line, key) for line in INDEXES for key in INDEXES[line].split()])
def test_no_wrong_index_in_a_file_of_version_1_reaches_a_kernel(tmp_path, monkeypatch, line, key):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "stored/0.1.0", tmp_path / "stored"))
    args, name = parse(line.split()), line.split()[1]
    with h5py.File(name) as file:
        sound = file[key][:]
    high, low, limits = sound.copy(), sound.copy(), np.iinfo(sound.dtype)
    high[len(sound) // 2], low[len(sound) // 2] = (
        min(limits.max, 2**30),
        max(limits.min, -(2**30)) or limits.max,
    )
    for wrong in high, low, sound[:-1]:
        with h5py.File(name, "a") as file:
            del file[key]
            file[key] = wrong
        with pytest.raises(InputError, match="is damaged"):
            args.run(Ranks(), args)
