"""Histograms, agreement, the execution record and output paths."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from mpiclope import InputError
from mpiclope.core.mpi import Ranks
from mpiclope.core.paths import check_outputs, default_output, save_as_new
from mpiclope.data.agreement import agreement
from mpiclope.data.histograms import Histograms
from mpiclope.data.transactions import Transactions
from mpiclope.records.execution import Execution

labelled_rows = st.lists(st.tuples(st.lists(st.integers(0, 9), unique=True), st.integers(-1, 4)), max_size=30)


def histograms_of(pairs):
    starts = np.cumsum([0, *(len(row) for row, _ in pairs)])
    items = np.array([item for row, _ in pairs for item in row], np.int32)
    return Histograms.of(Transactions(starts, items, 10), np.array([label for _, label in pairs], np.int32))


def assert_counts(histograms, pairs):
    cells = Counter((label, item) for row, label in pairs for item in row if label >= 0)
    found = zip(histograms.clusters, histograms.items, histograms.counts, strict=True)
    assert [((cluster, item), count) for cluster, item, count in found] == sorted(cells.items())
    for cluster in range(len(histograms)):
        rows = [row for row, label in pairs if label == cluster]
        assert histograms.sizes[cluster] == len(rows)
        assert histograms.areas[cluster] == sum(map(len, rows))
        assert histograms.widths[cluster] == len(set().union(*rows))


@given(labelled_rows)
def test_histograms_count_each_clusters_items(pairs):
    assert_counts(histograms_of(pairs), pairs)


@given(labelled_rows, labelled_rows)
def test_histograms_add_up(first, second):
    assert_counts(histograms_of(first) + histograms_of(second), first + second)


@given(st.lists(st.tuples(st.integers(-1, 4), st.integers(-1, 3)), min_size=1, max_size=40))
def test_agreement_is_scikit_learns(pairs):
    found = agreement(*np.array(pairs).T)
    known = [pair for pair in pairs if min(pair) >= 0]
    if not known:
        assert found is None
        return
    labels, classes = zip(*known, strict=True)
    assert found.rows == len(known)
    assert found.majority == sum(
        max(Counter(c for k, c in known if k == each).values()) for each in set(labels)
    )
    assert found.ari == pytest.approx(adjusted_rand_score(classes, labels), abs=1e-12)
    assert found.nmi == pytest.approx(normalized_mutual_info_score(classes, labels), abs=1e-12)


def test_agreement_needs_no_dense_table_and_does_not_overflow():
    rows = np.arange(400_000, dtype=np.int32)
    assert agreement(rows, rows[::-1]).nmi == pytest.approx(1)
    labels, classes = rows % 2, (rows % 8 < 7) * (rows % 2)
    assert agreement(labels, classes).ari == pytest.approx(adjusted_rand_score(classes, labels))


def test_execution_survives_its_file(tmp_path):
    ranks = Ranks()
    ranks.clock.seconds["score"], ranks.collectives["maxloc"] = 2.5, 7
    before = Execution.gather(ranks)
    with h5py.File(tmp_path / "any.h5", "w") as file:
        before.save(file, writing=0.25)
        after = Execution.load(file)
    assert (after.seconds["score"], after.seconds["write"], after.collectives["maxloc"]) == (2.5, 0.25, 7)
    assert (after.hosts, after.cpus, after.versions) == (before.hosts, before.cpus, before.versions)
    assert after.versions["numpy"] == np.__version__
    assert 10e6 < after.peak_bytes[0] < 10e9


def test_cores_are_the_union_of_affinities_on_each_host():
    spread = replace(Execution.gather(Ranks()), hosts=["a", "a", "a", "b"], cpus=[[0, 1], [0, 1], [1], [0]])
    assert (spread.n_ranks, spread.n_cores) == (4, 3)


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_known_under_another_name(tmp_path, link):
    (tmp_path / "in.csv").write_text("a")
    link(tmp_path / "in.csv", tmp_path / "out.csv")
    with pytest.raises(InputError, match="it is an input"):
        check_outputs([tmp_path / "out.csv"], [tmp_path / "in.csv"])


def test_checking_outputs_changes_nothing(tmp_path):
    (tmp_path / "old.csv").write_text("kept")
    check_outputs([tmp_path / "old.csv", tmp_path / "new.csv", None, "-"], ["absent.csv"])
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old.csv": "kept"}


def test_a_default_output_is_taken_before_it_is_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert default_output("data/zoo.csv.gz", ".h5") == Path("zoo.h5")

    def save_as_another_job_finishes(path):
        assert save_as_new(lambda other: other.write_text("theirs"), "zoo.csv", ".h5") == Path("zoo-2.h5")
        path.write_text("ours")

    assert save_as_new(save_as_another_job_finishes, "zoo.csv", ".h5").read_text() == "ours"
    assert Path("zoo-2.h5").read_text() == "theirs"
