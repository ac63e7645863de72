import numpy as np
import pytest
from reading import cells_of, sets_of

from mpiclope import generate
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.files import read_files


@pytest.mark.parametrize("suffix", [".txt", ".gz", ".h5"])
@pytest.mark.parametrize("kind", generate.KINDS)
def test_a_written_file_reads_back_as_what_was_made(tmp_path, monkeypatch, kind, suffix):
    monkeypatch.setattr(generate, "_ROWS_AT_ONCE", 64)
    made, path = generate.KINDS[kind](200, 3), tmp_path / f"data{suffix}"
    generate.write(kind, path, 200, 3, truth=made.truth is not None)
    truth = made.truth and ("1" if kind == "baskets" and suffix != ".h5" else made.truth.name)
    bins = 0 if kind == "subscribers" and suffix != ".h5" else None  # its measures are compared as written
    dataset = read_files([path], ReadOptions(truth=truth, bins=bins))
    assert sets_of(dataset) == sets_of(made)
    assert (truth and cells_of(dataset.truth)) == (truth and cells_of(made.truth))


@pytest.mark.parametrize("make", [generate.letters, generate.census_like, generate.baskets])
def test_the_seed_decides(make):
    assert make(50, 1).items.tolist() == make(50, 1).items.tolist() != make(50, 2).items.tolist()


def test_letters_are_five_of_26_evenly():
    rows = generate.letters(5200)
    assert (np.diff(rows.items.reshape(-1, 5)) > 0).all()
    assert np.abs(np.bincount(rows.items) - 1000).max() < 120


def test_a_census_group_differs_in_a_twentieth_of_its_cells():
    rows = generate.census_like(2000, groups=1)
    assert (rows.item_columns[rows.items].reshape(2000, 68) == np.arange(68)).all()
    assert np.sort(np.bincount(rows.items))[-68:].mean() / 2000 == pytest.approx(0.95, abs=0.005)


def test_baskets_are_skewed_and_share_items_within_a_group():
    dataset = generate.KINDS["baskets"](4000, 0)
    counts = np.sort(np.bincount(dataset.transactions.items))
    assert counts[-200:].sum() > counts.sum() / 4
    sets, groups = sets_of(dataset), dataset.truth.codes
    overlaps = np.array([len(sets[n] & sets[n + 1]) for n in range(3999)])
    assert overlaps[groups[1:] == groups[:-1]].mean() > 10 * overlaps[groups[1:] != groups[:-1]].mean()


def test_the_command_pipes_into_another(mpiclope, tmp_path):
    text = mpiclope("generate", "shoppers", "-n", 30).stdout
    assert text.startswith("customer,segment,")
    assert "30 transactions" in mpiclope("encode", "-", "-o", tmp_path / "data.h5", input=text).stdout
