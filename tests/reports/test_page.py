import csv
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from browser import rendered

from mpiclope.core.errors import InputError
from mpiclope.data.columns import Column
from mpiclope.data.dataset import Source
from mpiclope.driver import Clustering, Pass
from mpiclope.records.execution import Execution
from mpiclope.report.run.page import page
from mpiclope.report.table import ReportTable, cell_text, percent

AWKWARD = [
    "<script>alert(1)</script>",
    '"><img src=x>&amp;',
    "</svg><h6>",
    r"$\frac{$ 5 $",
    "=SUM(A1:A2)",
    "_豆腐\x1b{style}",
]


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_a_run_in_the_browser(command, shop):
    command("report", shop)
    seen = rendered(shop.with_suffix(".html"))
    assert set(seen.figures) == {"sizes", "heat-map"}
    assert seen.tables["cluster-sizes-table"][1:] == [
        ["1", "3", "60.0%", "3", "8", "2.7"],
        ["0", "2", "40.0%", "3", "5", "1.7"],
    ]
    assert seen.tables["cluster-classes-table"][1] == ["1", "3", "66.7%", "1", "2"]
    assert {"beer", "nuts", "tea", "67%", "all"} <= set(seen.figures["heat-map"])
    assert seen.tables["clusters-table"][1] == ["1", "beer", "", "3", "60%", "2.7"]
    assert "80.0%) are in their cluster's most common class, against 60.0%" in seen.text
    assert "beer 100% 1.7 nuts 67% 1.1" in " ".join(seen.text.split())
    assert "In no cluster: 1 empty basket." in seen.text


def test_figures_draw_the_runs_numbers(shop):
    figures = page(shop).figures
    day, night = figures["sizes"].axes[0].containers
    assert (day.datavalues.tolist(), night.datavalues.tolist()) == ([1, 2], [2, 0])
    axes = figures["heat-map"].axes[0]
    names = [label.get_text() for label in axes.get_yticklabels()]
    coloured = dict(zip(names, axes.collections[0].get_array().round(3).tolist(), strict=True))
    assert coloured == {
        "beer": [0.4, -0.6, 0],
        "nuts": [0.067, -0.1, 0],
        "tea": [-0.4, 0.6, 0],
        "bag": [0] * 3,
    }


def test_names_stay_text_in_the_page_and_its_exports(command, store, tmp_path, caplog):
    everywhere = {"sources": [Source(AWKWARD[1], 0)], "notes": AWKWARD, "truth_name": AWKWARD[0]}
    path = store(tmp_path / "run.h5", [[name] for name in AWKWARD], range(6), AWKWARD, **everywhere)
    command("report", path, "--export", tmp_path / "out")
    seen, shown = rendered(tmp_path / "run.html"), [name.replace("\x1b", r"\x1b") for name in AWKWARD]
    assert not {"script", "img", "h6"} & set(seen.tags)
    assert seen.title == f"Clusters of {AWKWARD[1]}"
    assert all(name in seen.text for name in shown)
    assert set(shown) <= set(seen.figures["heat-map"]) and set(shown[1:]) <= set(seen.figures["sizes"])
    assert set(shown) <= set(ET.parse(tmp_path / "out/heat-map.svg").getroot().itertext())
    assert (tmp_path / "out/heat-map.pdf").read_bytes().startswith(b"%PDF")
    assert "heat-map.pdf lacks some characters" in caplog.text
    guarded = [f"'{name}" if name.startswith("=") else name for name in AWKWARD]
    for sheet in ("cluster-items", "cluster-classes"):
        assert [row[1] for row in read_csv(tmp_path / f"out/{sheet}.csv")[1:]] == guarded


def test_a_huge_run_makes_a_small_page_and_a_full_export(store, tmp_path):
    k, ranks = 20_000, 256
    labels = np.arange(k, dtype=np.int32)
    passes = [Pass(k // n, n, k, 1.0) for n in range(1, 101)]
    each = np.ones(ranks, int)
    path = store(
        tmp_path / "run.h5",
        [[f"{label} {'long' * 40}", "bag"] for label in labels],
        labels,
        [f"class {label % 500}" for label in labels],
        clustering=Clustering(labels, labels, 1.0, passes, False, each.tolist()),
        execution=Execution(["node"] * ranks, [[0]] * ranks, {"write": each * 2.0}, {}, each, each, {}, ""),
    )
    report = page(path)
    report.write(tmp_path / "run.html")
    assert (tmp_path / "run.html").stat().st_size < 600_000
    seen = rendered(tmp_path / "run.html", width=520)
    for words in ("24 largest of 20,000", "--max-passes", "fewer than 5", "256 ranks took turns"):
        assert words in seen.text
    assert list(report.figures["convergence"].axes[0].lines[0].get_ydata()) == list(range(1, 101))
    lengths = {file.stem: len(read_csv(file)) - 1 for file in report.export(tmp_path / "out", formats=())}
    assert lengths == {
        "cluster-sizes": k,
        "cluster-items": 2 * k,
        "cluster-classes": k,
        "passes": 100,
        "timings": ranks,
    }


def test_one_cluster_is_described_by_its_commonest_items(store, tmp_path):
    report = page(store(tmp_path / "run.h5", [["rare", "common"], ["common"]], [0, 0]))
    html = report.html()
    assert html.index("One cluster holds 100%") < html.index("<td>common</td>") < html.index("<td>rare</td>")
    assert not report.figures


def test_the_same_run_gives_the_same_page_which_replaces_the_last(command, shop):
    command("report", shop)
    first = shop.with_suffix(".html").read_bytes()
    command("report", shop)
    assert shop.with_suffix(".html").read_bytes() == first


def test_other_files_are_never_replaced(command, store, tmp_path):
    mine = {tmp_path / name: name for name in ("run.html", "passes.csv")}
    for path, text in mine.items():
        path.write_text(text)
    run = store(tmp_path / "run.h5", [["a"]], [0], sources=[Source(str(tmp_path / "passes.csv"), 10)])
    (tmp_path / "link.html").symlink_to(run)
    for options, cause in [
        ([], "not an earlier report"),
        (["-o", run], "must end in .html"),
        (["-o", tmp_path / "link.html"], "is an input"),
        (["-o", tmp_path / "absent/page.html"], "No such file"),
        (["-o", tmp_path / "page.html", "--export", tmp_path], "passes.csv: it is an input"),
        (["-o", tmp_path / "page.html", "--export", run], "cannot make the folder"),
    ]:
        with pytest.raises(InputError, match=cause):
            command("report", run, *options)
    assert {path: path.read_text() for path in mine} == mine
    assert "1 cluster" in command("show", run)


def test_numbers_as_people_read_them():
    values = [1234567, np.int32(7), 1234.5, 0.012345, 1e-9, float("nan"), None, True, "007"]
    assert list(map(cell_text, values)) == [
        "1,234,567",
        "7",
        "1,234",
        "0.0123",
        "1e-09",
        "",
        "",
        "yes",
        "007",
    ]
    shares = [0, 1e-5, 0.0123, 0.0996, 0.5, 0.9999, 1]
    assert list(map(percent, shares)) == ["0%", "<0.1%", "1.2%", "10%", "50%", ">99%", "100%"]


def test_wide_characters_keep_a_terminal_table_aligned():
    table = ReportTable(["Item", "N"], [["豆腐", 1000], ["tea", None], ["e\u0301", 2]])
    assert list(table.lines()) == ["Item      N", "豆腐  1,000", "tea", "e\u0301         2"]


def test_the_widest_names_fit_their_figures(store, tmp_path):
    names = [f"{n} {'W' * 200}" for n in range(9)]
    page(store(tmp_path / "run.h5", [[name] for name in names], [0] * 8 + [1], names)).write(
        tmp_path / "run.html"
    )
    assert "other" in rendered(tmp_path / "run.html").figures["sizes"]


def test_rows_with_no_cluster_or_class_are_counted(command, store, tmp_path):
    nameless = Column.of_texts("class", ["x", "y"]).renamed([None, "y"])
    path = store(tmp_path / "run.h5", [["a"], ["b"]], [0, 1], truth=nameless)
    assert page(path).tables["cluster-classes"].rows == [[0, 0, None, 0], [1, 1, 1.0, 1]]
    path = store(tmp_path / "run.h5", [[], []], [-1, -1])
    assert "2 empty baskets" in command("show", path)
    assert set(page(path).figures) == set()


def test_a_report_leaves_matplotlibs_settings_alone(python, shop, tmp_path):
    script = f"""
import matplotlib
from pathlib import Path
matplotlib.rcParams.update({{"font.size": 31, "text.usetex": True}})
before = dict(dict.items(matplotlib.rcParams))
import mpiclope.report.kmeans.page, mpiclope.report.study.page, mpiclope.report.sweep.page
from mpiclope.report.run.page import page
made = page(Path({str(shop)!r}))
made.export(Path({str(tmp_path / "out")!r}))
assert dict(dict.items(matplotlib.rcParams)) == before
assert "31px" not in made.html() and " 9px" in made.html()
"""
    python("-c", script)
