"""Checksums: damage is noticed in whatever is read, and only there. benchmarks/damage.py tries far more."""

from pathlib import Path

import h5py
import numpy as np
import pytest

from mpiclope import InputError
from mpiclope.core.files import create_hdf5, edit_hdf5, open_hdf5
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
    with open_hdf5(path, check_whole=True):
        pass
    with h5py.File(path, "a") as file:
        file.attrs["owner"] = "me"
    with pytest.raises(InputError, match="not as mpiclope wrote them"), open_hdf5(path):
        pass
    with h5py.File(path, "a") as file:
        del file["checksums"]
    with open_hdf5(path) as file:
        assert (file.attrs["owner"], file["texts"].asstr()[:].tolist()) == ("me", TEXTS)
