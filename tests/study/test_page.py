"""The study's page, from records with chosen figures."""

from pathlib import Path

import numpy as np
import pytest
from browser import rendered
from study_records import measurement, stored_study

from mpiclope.options.study import Case, Grid, Point
from mpiclope.records import study as record
from mpiclope.records.study import MESSAGE_BYTES
from mpiclope.report.study.page import page

NAME = "<b>$till$</b>.csv"
OWN = Case("input", 8000, 2.0)
GRID = Grid(ranks=(1, 2, 4), letters=(1000, 2000), own=OWN, own_name=NAME)
COSTS = {2: {"maxloc": np.zeros(len(MESSAGE_BYTES))}}


def timings(points):
    """8 s on one rank and 5 s on two. Four take 100 s on two cores, and would take 2.5 s on four.

    By clusters, all take twice as long.
    """
    wall, projected = {1: 8.0, 2: 5.0, 4: 100.0}, {1: 0, 2: 6.0, 4: 2.5}
    return {
        p: measurement(
            [wall[p.ranks] * (slower := 2 if p.case.distribute == "clusters" else 1)],
            [1, 1, 1, 0][: p.ranks],
            projected[p.ranks] * slower,
            way=p.case.distribute.replace("auto", "root"),
        )
        for p in points
    }


def columns(table):
    return dict(zip(table.header, zip(*table.rows, strict=True), strict=True))


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return page(
        stored_study(tmp_path_factory.mktemp("page") / "study.h5", GRID, timings(GRID.points()), COSTS)
    )


def test_projections_have_columns_of_their_own(whole):
    strong = columns(whole.tables["strong"])
    assert strong["Way"] == ("root", "rows", "clusters", "rows", "clusters")
    assert strong["Speed-up"] == (1, 1.6, 0.8, None, None)
    assert strong["Projected speed-up"] == (None, None, None, 3.2, 1.6)
    assert strong["Idle ranks"] == (0, 0, 0, 1, 1)
    assert columns(whole.tables["weak"])["Projected weak efficiency"] == (None, None, None, 3.2, 1.6)


def test_an_oversubscribed_point_is_never_drawn_as_a_measured_speed_up(whole):
    speed_up = whole.figures["strong"].axes[1]
    at_four = [line for line in speed_up.lines if line.get_xdata()[-1] == 4 and line.get_linestyle() != ":"]
    assert {(line.get_linestyle(), line.get_markerfacecolor(), line.get_ydata()[-1]) for line in at_four} == {
        ("--", "white", 3.2),
        ("--", "white", 1.6),
    }


def test_a_reader_sees_every_figure_and_every_caveat(whole, tmp_path):
    whole.write(tmp_path / "study.html")
    seen = rendered(tmp_path / "study.html")
    names = {"strong", "weak", "published-window-1", "published-default", "surface", "phases", "limits"}
    assert set(seen.figures) == names | {"command"}
    assert "projection" in seen.figures["strong"]
    assert "At 4 ranks there were more ranks than cores" in seen.text
    assert "The worst error is +20.0%" in seen.text
    assert "1.60 on 2 ranks" in seen.text
    assert f"{NAME}, 8,000 rows" in seen.figures["strong"]
    assert all(way in seen.figures[name] for way in ("by rows", "by clusters") for name in ("strong", "weak"))
    assert "b" not in seen.tags


def test_the_committed_study_opens_whole():
    path = Path(__file__).parents[2] / "results/study/study.h5"
    study, report = record.load_study(path), page(path)
    assert (study.pending(), study.failed, study.disagreements()) == ([], {}, [])
    assert set(columns(report.tables["points"])["State"]) == {"measured", "oversubscribed"}
    assert {"strong", "weak", "surface"} <= set(report.figures)


def test_failed_pending_and_differing_points_are_shown(tmp_path):
    grid = Grid(series=("strong",), ranks=(1, 2, 4, 8), own=OWN, own_name="till.csv", ways=("rows",))
    by_rows = OWN._replace(distribute="rows")
    measured = {
        Point(OWN, 1): measurement([8.0], [2]),
        Point(by_rows, 2): measurement([5.0], [1, 1], labels="other"),
    }
    path = stored_study(tmp_path / "study.h5", grid, measured, COSTS)
    record.mark(path, [Point(by_rows, 4)], "failed", error="exit status 9\n<out of memory>")
    broken = page(path)
    assert columns(broken.tables["points"])["State"] == ("measured", "measured", "failed", "pending")
    for warning in ("labels differ", "exit status 9 &lt;out of memory&gt;", "cut short"):
        assert warning in broken.html()


@pytest.mark.parametrize("finished", [(), (4,), (1, 4)])
def test_a_study_with_nothing_to_compare_claims_no_speed_up(tmp_path, finished):
    grid = Grid(series=("published", "weak"), ranks=(1, 4), letters=(1000,), own=OWN, own_name="till.csv")
    measured = timings(point for point in grid.points() if point.ranks in finished)
    sparse = page(stored_study(tmp_path / "study.h5", grid, measured, {}))
    assert "Best measured speed-up" not in sparse.html()
    assert not [name for name in sparse.tables["points"].header if name.startswith("Projected")]
    assert ("No projection" in sparse.html()) == (4 in finished)
