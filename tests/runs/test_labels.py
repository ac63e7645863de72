import csv
import gzip
import io

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mpiclope.core.text import for_spreadsheet
from mpiclope.data.columns import Column
from mpiclope.data.labelled import LabelledRows
from mpiclope.records.labels import write_labels

LABELS = np.array([0, -1, 1], np.int32)


def test_rows_are_numbered_where_nothing_identifies_them(capsys):
    write_labels("-", [LabelledRows(LABELS, extras={"score": np.array([0.5, np.nan, -2])})])
    assert capsys.readouterr().out == "row,cluster,score\n1,0,0.5\n2,-1,\n3,1,-2\n"


@given(st.lists(st.text('=+-@ \t\n\r,;"1.eé', min_size=1, max_size=5), min_size=2, max_size=6))
@example(["=id", "=1+1", "-5", "+1e3", "-2+3", "@SUM(A1)", " =A1", "007", "a;=b"])
def test_identifiers_stay_text_in_csv(tmp_path, texts):
    name, *cells = texts
    whole = LabelledRows(np.zeros(len(cells), np.int32), [Column.of_texts(name, cells)])
    write_labels(tmp_path / "out.csv", [whole])
    write_labels(
        tmp_path / "cut.csv",
        [LabelledRows(whole.labels[:1], [Column.of_texts(name, [cell])]) for cell in cells],
    )
    assert (tmp_path / "cut.csv").read_bytes() == (tmp_path / "out.csv").read_bytes()
    rows = csv.reader(io.StringIO((tmp_path / "out.csv").read_bytes().decode(), newline=""))
    assert [row[0] for row in rows] == list(map(for_spreadsheet, texts))


def test_parquet_keeps_identifiers_as_they_are(tmp_path):
    write_labels(
        tmp_path / "out.PARQUET", [LabelledRows(LABELS, [Column.of_texts("id", ["=A1", "007", "x"])])]
    )
    table = pq.read_table(tmp_path / "out.PARQUET")
    assert table.to_pydict() == {"id": ["=A1", "007", "x"], "cluster": [0, -1, 1]}


def test_an_identifier_called_cluster_gives_way(capsys):
    write_labels("-", [LabelledRows(LABELS, [Column.of_texts("cluster", "abc")])])
    assert capsys.readouterr().out.splitlines()[:2] == ["cluster.2,cluster", "a,0"]


@pytest.mark.parametrize(
    ("name", "opener", "line"), [("a.tsv", open, "2\t-1"), ("a.csv.gz", gzip.open, "2,-1")]
)
def test_the_name_picks_the_format(tmp_path, name, opener, line):
    write_labels(
        tmp_path / name, [LabelledRows(LABELS[:1]), LabelledRows(LABELS[:0]), LabelledRows(LABELS[1:])]
    )
    with opener(tmp_path / name, "rt") as file:
        assert file.read().splitlines()[2] == line
