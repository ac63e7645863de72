import math
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cases import Case, job, repulsions, tables
from cases import baskets as noisy_baskets
from hypothesis import given, settings
from hypothesis import strategies as st
from plain_clope import Cluster, plain_worth, weighted_worth
from scipy.sparse import csr_array

from mpiclope import CLOPE, InputError, generate
from mpiclope.core.mpi import Ranks
from mpiclope.data.dataset import Dataset
from mpiclope.data.histograms import Histograms
from mpiclope.methods import fitting
from mpiclope.options.fit import Settings
from mpiclope.prediction.predict import Predictor
from mpiclope.prediction.unweighted import UnweightedModel
from mpiclope.readers.python import read_python
from mpiclope.records.run import Run

baskets = st.lists(st.sets(st.sampled_from("abcdef")), min_size=1, max_size=20)


@given(baskets, st.lists(st.sets(st.sampled_from("abcdefxy")), min_size=1), st.sampled_from([1, 2, 2.6]))
def test_a_row_goes_to_the_best_delta_add_and_a_tie_to_the_oldest(fitted, new, r):
    model = CLOPE(r).fit(fitted)
    members = [
        [row for row, k in zip(fitted, model.labels_, strict=True) if k == each]
        for each in range(model.n_clusters_)
    ]

    def worth(rows):
        counts = Counter(item for row in rows for item in row)
        return counts.total() * len(rows) / len(counts) ** float(r)

    for row, label, score in zip(new, model.predict(new), model.score_samples(new), strict=True):
        if known := row & set().union(*fitted):
            gains = [worth([*rows, known]) - worth(rows) for rows in members]
            best = max(np.argsort(model.run_.clustering.ages), key=gains.__getitem__)
            assert (label, score) == (best, gains[best])
        else:
            assert label == -1
            assert np.isnan(score)


@pytest.mark.parametrize(("cases", "weights"), [(tables, None), (noisy_baskets, None), (tables, "entropy")])
@settings(max_examples=60)
@given(data=st.data(), r=repulsions)
def test_labels_and_scores_are_the_plain_ones(cases, weights, data, r):
    case = data.draw(cases)
    fitted = Dataset.of(Case(case.rows[::2], case.n_items, case.item_columns).transactions)
    rows = job(fitted.transactions)
    run = fitting.fit(rows, Settings(r, weights=weights, max_passes=12)).record(rows, fitted.description)
    found = Predictor(run.without_rows()).predict(Ranks(), Dataset.of(case.transactions))

    worth = weighted_worth(r, case.item_columns) if weights else plain_worth(r)
    clusters = {label: Cluster() for label in np.argsort(run.clustering.ages)}
    for row, label in zip(case.rows[::2], run.labels, strict=True):
        if row:
            clusters[label] = clusters[label].plus(row)
    for row, *result in zip(case.rows, found.labels, found.scores, found.unseen, strict=True):
        known = set(row) & set().union(*case.rows[::2])
        gains = {key: worth(cluster.plus(known)) - worth(cluster) for key, cluster in clusters.items()}
        best = (max(gains, key=gains.get), max(gains.values())) if known else (-1, np.nan)
        np.testing.assert_equal(result, [*best, len(row) - len(known)])


@pytest.mark.parametrize("r", [1e-17, 0.5, 1, 1.3, 2, 4])
@pytest.mark.parametrize("n_clusters", [1, 500, 512, 513, 2500])
@pytest.mark.parametrize("fill", [0.002, 0.0, 0.1])
def test_the_search_agrees_with_a_full_scan(r, n_clusters, fill):
    """Any grouping will do. Short rows of skewed items give many ties, among common and rare items alike.

    A few long rows need counters of up to nine digits.
    """
    rng = np.random.default_rng(n_clusters)
    cells = rng.random((2 * n_clusters + 300, 300)) < np.minimum(0.6 / np.arange(1, 301) ** 1.3 + fill, 0.5)
    for row, share in zip([0, 1, -1, -2, -3, -4], [0.95, 0.4, 1, 0.95, 0.4, 0.06], strict=True):
        cells[row] |= rng.random(300) < share
    old, new = cells[:-300][cells[:-300].any(axis=1)], cells[-300:] & cells[:-300].any(axis=0)
    labels = rng.integers(0, n_clusters, len(old), np.int32)
    labels[:n_clusters] = np.arange(n_clusters)
    held = Histograms.of(read_python(csr_array(old)).transactions, labels)
    ages = rng.permutation(len(held))
    power, lacks = np.array([math.pow(w, r) for w in range(301)]), np.ones((len(held), 300), bool)
    found, scores = UnweightedModel(held, ages, 300, power).assign(read_python(csr_array(new)).transactions)

    lacks[held.clusters, held.items] = False
    for row, label, score in zip(new, found, scores, strict=True):
        grown = (held.areas + row.sum()) * (held.sizes + 1) / power[held.widths + lacks[:, row].sum(axis=1)]
        gains = grown - held.areas * held.sizes / power[held.widths]
        best = np.lexsort((ages, -gains))[0]
        np.testing.assert_equal((label, score), (best, gains[best]) if row.any() else (-1, np.nan))


@pytest.mark.parametrize("options", ["-r 2.5", "-k 4", "", "-r 2 --weights entropy"])
def test_the_fitted_rows_get_their_labels_back(command, options):
    command(f"fit shoppers.csv --truth segment {options} -o run.h5 --labels fitted.csv")
    said = command("predict run.h5 shoppers.csv --labels predicted.csv").out
    assert Path("predicted.csv").read_text() == Path("fitted.csv").read_text()
    assert "purity" in said


def test_unseen_items_are_counted(command):
    Path("old.dat").write_text("a b\nx y z\nb a c\ny z\n")
    Path("new.dat").write_text("z y new\nnew newer\na\n")
    command("fit old.dat -r 2 -o run.h5")
    said = command("predict run.h5 new.dat --scores --labels out.parquet").out
    written = pd.read_parquet("out.parquet")
    assert (list(written["cluster"]), list(written["unseen"])) == ([1, -1, 0], [1, 2, 0])
    assert list(written["score"]) == pytest.approx([(21 - 10) / 9, np.nan, (18 - 10) / 9], nan_ok=True)
    assert "3 unseen items left out, in 2 rows" in said
    assert "1 row with nothing known" in said


def test_a_matrix_column_that_no_fitted_row_had_is_unseen():
    model = CLOPE(2).fit(csr_array([[1, 1, 0, 0], [0, 0, 1, 0]]))
    new = csr_array([[0, 0, 0, 1], [0, 0, 1, 1], [0, 0, 1, 0]])
    assert list(model.predict(new)) == [-1, 1, 1]
    assert model.score_samples(new)[1] == model.score_samples(new)[2]


def test_new_rows_are_cut_at_the_stored_bins_whatever_their_column_order(command):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"spend": rng.random(200) * 100, "day": rng.choice(["mon", "sat"], 200)})
    table.to_csv("old.csv", index=False)
    thrifty = table["spend"] < 30
    table[thrifty][["day", "spend"]].to_csv("new.csv", index=False)
    command("fit old.csv -r 3 -o run.h5")
    command("predict run.h5 new.csv --labels out.csv")
    assert list(pd.read_csv("out.csv")["cluster"]) == list(Run.load(Path("run.h5")).labels[thrifty])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("run.h5 shoppers.csv --labels run.h5", "it is an input"),
        ("run.h5 shoppers.csv --labels shoppers.csv", "it is an input"),
        ("shoppers.csv run.h5", "shoppers.csv is not a stored result"),
        ("absent.h5 shoppers.csv", "No such file"),
    ],
)
def test_mistakes_are_named(command, words, cause):
    command("fit shoppers.csv -r 2 -o run.h5")
    with pytest.raises(InputError, match=cause):
        command(f"predict {words}")


def test_ranks_stream_labels_in_order_and_stop_together(mpiclope, tmp_path):
    """The input has several chunks for each rank, so the root has begun to write when the fault is met."""
    data, run, labels = tmp_path / "rows.csv", tmp_path / "run.h5", tmp_path / "labels.csv"
    generate.write("shoppers", data, 300)
    mpiclope("fit", data, "-r", 2.6, "--truth", "segment", "-o", run)
    header, rows = data.read_text().split("\n", 1)
    once = mpiclope("predict", run, data).stdout.split("\n", 1)[1]
    data.write_text(f"{header}\n{rows * 400}")
    done = mpiclope("predict", run, data, "--labels", labels, ranks=2)
    assert labels.read_text() == f"customer,cluster\n{once * 400}" and "of 120,000 (" in done.stdout

    labels.unlink()
    data.write_text(f"{header}\n{rows * 400}x,y\n")
    done = mpiclope("predict", run, data, "--labels", labels, ranks=2, check=False)
    assert (done.returncode, done.stderr.count("\n"), labels.exists()) == (2, 1, False)
    assert "line 120,002 has 2 fields" in done.stderr
