"""From a file to a listing and a page, through a real fit."""

import csv
import json
from collections import Counter

import pytest
from browser import rendered

from mpiclope.report.run.page import page


def test_listed_figures_can_be_counted_from_the_input_and_labels(command, tmp_path):
    table, run, labels = (tmp_path / name for name in ("shoppers.csv", "run.h5", "labels.csv"))
    command("generate", "shoppers", "-n", 600, "--truth", "-o", table)
    command("fit", table, "--truth", "segment", "-r", 2, "-o", run, "--labels", labels)
    rows, placed = (list(csv.DictReader(path.read_text().splitlines())) for path in (table, labels))
    classes = [row.pop("segment") for row in rows]
    items = [{f"{k}={v}" for k, v in row.items() if k != "customer" and v not in ("", "?")} for row in rows]
    overall = Counter(item for row in items for item in row)
    clusters = json.loads(command("show", run, "--json", "--items", 999))["clusters"]
    assert len(clusters) > 1 and sum(cluster["size"] for cluster in clusters) == 600
    for cluster in clusters:
        members = [t for t, row in enumerate(placed) if int(row["cluster"]) == cluster["cluster"]]
        counts = Counter(item for t in members for item in items[t])
        assert (cluster["size"], cluster["width"], cluster["area"]) == (
            len(members),
            len(counts),
            counts.total(),
        )
        assert cluster["classes"] == Counter(classes[t] for t in members)
        lifts = {item: count / len(members) / (overall[item] / 600) for item, count in counts.items()}
        assert {item["item"]: item["lift"] for item in cluster["items"]} == pytest.approx(lifts)


def test_mushroom_on_two_ranks_in_the_browser(mpiclope, data, tmp_path):
    options = ["--truth", 1, "-r", 2.6, "--window", 64, "-o", "run.h5"]
    mpiclope("fit", data / "agaricus-lepiota.data", *options, ranks=2, cwd=tmp_path)
    mpiclope("report", "run.h5", "-o", "page.html", ranks=2, cwd=tmp_path)
    seen = rendered(tmp_path / "page.html")
    assert "8,092 of 8,124" in seen.text and str(data) not in seen.text
    assert [row[3:] for row in seen.tables["cluster-classes-table"][1:] if row[2] != "100.0%"] == [
        ["48", "32"]
    ]
    assert seen.tables["passes-table"][-1][1:4] == ["0", "23", "2.29863385"]
    assert [row[0] for row in seen.tables["timings-table"][1:]] == ["0", "1"]


def test_a_regrouped_run_says_so(command, data, tmp_path):
    command("fit", data / "groceries.csv", "-r", 2, "-k", 6, "--max-passes", 1, "-o", tmp_path / "run.h5")
    html = page(tmp_path / "run.h5").html()
    for words in (
        "whole milk",
        "items on average",
        "by likelihood",
        "The passes come before the mixture model",
    ):
        assert words in html
    assert "reached --max-passes" not in html + command("show", tmp_path / "run.h5")
