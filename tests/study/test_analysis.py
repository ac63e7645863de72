"""The grid, the core count and the arithmetic, on cases worked by hand."""

import os
import time

import numpy as np
import pytest
from study_records import measurement, stored_study

from mpiclope.core.mpi import SCORE_INDEX, Ranks
from mpiclope.options.study import Case, Grid, Point
from mpiclope.records.study import MESSAGE_BYTES, load_study
from mpiclope.report.study.analysis import analyse, collective_seconds, weak_efficiency
from mpiclope.study import cores
from mpiclope.study.cores import Seat
from mpiclope.study.inputs import row_source
from mpiclope.study.tape import Player, Recorder, traffic_of

CASE = Case("input", 1000, 2.0)
BY_ROWS, BY_CLUSTERS = (CASE._replace(distribute=way) for way in ("rows", "clusters"))
GRID = Grid(series=("strong", "weak"), ranks=(1, 2, 8), own=CASE, own_name="till.csv")
COSTS = {"maxloc": MESSAGE_BYTES * 1e-6}  # a microsecond a byte


def test_the_default_grid_holds_the_published_one_under_both_windows():
    letters = {point for point in Grid().points() if point.case.data == "letters"}
    assert letters == {
        Point(Case("letters", rows, 3.0, window), ranks)
        for rows in (1000, 2000, 3000, 4000, 5000)
        for window in (1, None)
        for ranks in (1, 2, 4, 8, 16)
    }


@pytest.mark.parametrize("grid", [Grid(), GRID, Grid(series=("weak",), scale=1e-9)])
def test_every_point_is_named_once_and_has_a_one_rank_twin(grid):
    points = grid.points()
    assert len({point.name for point in points}) == len(points)
    assert {point.case.on(1) for point in points} <= set(points)


def test_both_ways_are_compared_with_one_plain_run():
    grid = Grid(series=("strong",), ranks=(1, 2), own=CASE._replace(window=9))
    dealt = [Point(case._replace(window=9), 2) for case in (BY_ROWS, BY_CLUSTERS)]
    assert grid.points() == [Point(CASE, 1), *dealt]


@pytest.mark.parametrize("grid", [Grid(), Grid(own=CASE, ways=("rows",), weak_inputs=(CASE,))])
def test_a_file_keeps_its_grid(tmp_path, grid):
    assert load_study(stored_study(tmp_path / "study.h5", grid, {}, {})).grid == grid


def test_weak_scaling_takes_the_first_rows_of_the_scaled_input():
    grid = Grid(series=("weak",), ranks=(1, 2, 4), scale=0.001)
    rows_of = row_source(Ranks(), grid, None)
    for whole, points in grid.weak().items():
        assert [len(rows_of(case)) / ranks for case, ranks in points] == [whole.rows / 4] * 3
        first = rows_of(points[0].case).own
        assert np.array_equal(first.items, rows_of(whole).own.items[: first.starts[-1]])


@pytest.mark.parametrize(
    ("seats", "count", "oversubscribed", "chosen"),
    [
        ([Seat("a", [0, 1])] * 2, 2, False, [0, 1]),
        ([Seat("a", [0, 1])] * 3, 2, True, [0, 1, None]),
        ([Seat("a", [4]), Seat("a", [6])], 2, False, [4, 6]),
        ([Seat("a", [0]), Seat("b", [0])], 2, False, [0, 0]),
        ([Seat("a", [0]), Seat("a", [0]), Seat("b", [0, 1, 2])], 4, True, [0, None, 0]),
    ],
)
def test_cores_are_the_union_of_affinities_on_each_host(seats, count, oversubscribed, chosen):
    assert cores.count_cores(seats).total() == count
    assert cores.oversubscribed(seats) == oversubscribed
    assert [cores.choose_core(seats, rank) for rank in range(len(seats))] == chosen


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="no affinities here")
def test_pinning_leaves_one_physical_core():
    before, last = os.sched_getaffinity(0), cores.own_seat().cores[-1]
    try:
        cores.pin(last)
        assert cores.own_seat().cores == [last]
    finally:
        os.sched_setaffinity(0, before)


def burn(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        pass


def test_a_replay_gives_the_recorded_results_and_the_cpu_time_between_them():
    recorder = Recorder(None)
    recorder.maxloc(np.array([(2.5, 7), (1.0, 3)], SCORE_INDEX))
    recorder.broadcast_object("rows")
    assert traffic_of(recorder.tape)["maxloc"].tolist() == [[32, 1]]

    player, offers = Player(recorder), np.zeros(2, SCORE_INDEX)
    burn(0.02)
    time.sleep(0.05)  # as when another rank has the core
    player.maxloc(offers)
    assert player.broadcast_object(None) == "rows"
    burn(0.01)
    assert player.finish() == pytest.approx([0.02, 0, 0.01], abs=0.009)
    assert offers.tolist() == [(2.5, 7), (1.0, 3)]


@pytest.mark.parametrize("kind", ["scatter", "alltoall"])
def test_a_deal_counts_what_the_root_sends(kind):
    recorder = Recorder(None)
    getattr(recorder, kind)([(np.zeros(0),), (np.zeros(50_000), np.zeros(50_000))])
    assert traffic_of(recorder.tape)[kind].tolist() == [[pytest.approx(800_000, abs=1000), 1]]


def test_a_replay_that_strays_from_its_recording_fails():
    recorder = Recorder(None)
    recorder.broadcast_object("rows")
    with pytest.raises(RuntimeError, match="called gather where its recording has share"):
        Player(recorder).gather(1)
    with pytest.raises(RuntimeError, match="ended before"):
        Player(recorder).finish()


def test_collectives_cost_by_size_and_by_the_depth_of_the_tree():
    traffic = {"maxloc": np.array([[100, 10], [3 * MESSAGE_BYTES[-1], 1]])}
    on_two = (1000 + 3 * MESSAGE_BYTES[-1]) * 1e-6
    assert collective_seconds(traffic, 2, COSTS, 2) == pytest.approx(on_two)
    assert collective_seconds(traffic, 16, COSTS, 2) == pytest.approx(4 * on_two)
    assert collective_seconds(traffic, 16, COSTS, 4) == pytest.approx(2 * on_two)


@pytest.mark.parametrize("kind", ["exchange", "allgather", "gather", "scatter", "alltoall"])
def test_of_a_message_in_parts_only_the_latency_grows_with_the_tree(kind):
    traffic, costs = {kind: np.array([[1016, 1000]])}, {kind: COSTS["maxloc"]}
    assert collective_seconds(traffic, 2, costs, 2) == pytest.approx(0.016 + 1)
    assert collective_seconds(traffic, 16, costs, 2) == pytest.approx(4 * 0.016 + 15 / 8)
    assert collective_seconds(traffic, 16, costs, 4) == pytest.approx(2 * 0.016 + 15 / 12)


def worked_study(path, costs):
    traffic = {"maxloc": np.array([[1000, 100]])}
    measured = {
        Point(CASE._replace(rows=125), 1): measurement([1.0], [9]),
        Point(CASE, 1): measurement([9.0, 8.0, 7.0], [9]),
        Point(BY_ROWS, 2): measurement([5.0, 4.0, 6.0], [5, 4], slowest=5.4, work=[5, 3], traffic=traffic),
        Point(BY_ROWS, 8): measurement([50.0], [1] * 5 + [0] * 3, slowest=1.7, traffic=traffic),
    }
    return analyse(load_study(stored_study(path, GRID, measured, costs)))


def test_measured_figures(tmp_path):
    two = worked_study(tmp_path / "study.h5", {2: COSTS})[Point(BY_ROWS, 2)]
    assert two.speed_up == pytest.approx((8 / 5, 7 / 6, 9 / 4))
    assert two.efficiency.median == pytest.approx(0.8)
    assert two.serial_fraction == pytest.approx((0.25, -1 / 9, 5 / 7))
    assert two.balance.median == pytest.approx(0.8)
    assert two.projection_error == pytest.approx(0.1)
    assert (two.projected, two.idle_ranks) == (False, 0)


def test_an_oversubscribed_point_is_projected_and_its_wall_time_gives_no_ratio(tmp_path):
    scalings = worked_study(tmp_path / "study.h5", {2: COSTS})
    eight = scalings[Point(BY_ROWS, 8)]
    assert (eight.projected, eight.idle_ranks, eight.projection_error) == (True, 3, None)
    assert eight.seconds.median == pytest.approx(1.7 + 3 * 0.1)
    assert eight.speed_up.median == pytest.approx(4)
    assert weak_efficiency(eight, scalings[Point(CASE._replace(rows=125), 1)]).median == pytest.approx(0.5)


def test_without_timed_collectives_there_is_no_projection(tmp_path):
    eight = worked_study(tmp_path / "study.h5", {})[Point(BY_ROWS, 8)]
    assert (eight.seconds, eight.speed_up, eight.efficiency, eight.serial_fraction) == (None,) * 4
