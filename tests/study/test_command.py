"""`mpiclope study` through a real launcher."""

import os
import shlex
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from cases import job
from conftest import ENVIRONMENT

from mpiclope import driver, generate
from mpiclope.cli.main import parse
from mpiclope.core.errors import InputError, Stop
from mpiclope.core.mpi import Ranks
from mpiclope.options.fit import Settings
from mpiclope.options.study import Case, Grid, Point
from mpiclope.records import study as record
from mpiclope.report.study.analysis import analyse
from mpiclope.report.study.page import page
from mpiclope.study import cores
from mpiclope.study.inputs import row_source

TINY = ["--series", "published", "--letters", "40", "--ranks", "2", "--repeats", "2"]


@pytest.fixture
def study(tmp_path, monkeypatch, mpiexec):
    """Runs the command's own process in this one, and its ranks for real."""
    monkeypatch.chdir(tmp_path)

    def run(*words, launcher=mpiexec):
        args = parse(["study", "--launcher", launcher, *map(str, words)])
        args.run(Ranks(), args)

    return run


def stored():
    return record.load_study(Path("study.h5"))


def script(name, text):
    Path(name).write_text(f"#!/bin/bash\n{text}\n")
    Path(name).chmod(0o755)
    return f"./{name}"


def test_a_study_of_ones_own_input(study):
    Path("-till.txt").write_text("a b\na b c\nd e\nd e f\n" * 5)
    study("./-till.txt", "-r", 2, "--window", 3, "--series", "strong,weak", "--ranks", 2)
    whole = Case("input", 20, 2.0, 3, "clusters")
    measured = stored().measured
    assert set(measured) == {Point(whole.plain, 1), Point(whole, 2), Point(whole.plain._replace(rows=10), 1)}
    two = measured[Point(whole, 2)]
    assert (two.n_clusters, two.clusters_held.all(), len(two.seconds)) == (2, True, 3)
    assert two.traffic["maxloc"][:, 1].sum() == two.execution.collectives["maxloc"][0] > 0
    assert two.environment["OMP_NUM_THREADS"] == "1"
    if len(cores.own_seat().cores) > 1:
        assert not two.oversubscribed
        assert not set(two.execution.cpus[0]) & set(two.execution.cpus[1])
        assert two.environment["MPIR_CVAR_ENABLE_HEAVY_YIELD"] == "0"
        assert all((seconds > 0).all() for seconds in stored().costs[2].values())
    assert sorted(path.name for path in Path().iterdir()) == ["-till.txt", "study.h5"]

    Path("-till.txt").write_text("a b\na c b\nd e\nd e a\n" * 5)
    with pytest.raises(InputError, match=r"another study \(other data\)"):
        study("./-till.txt", "-r", 2, "--window", 3, "--series", "strong,weak", "--ranks", 2)


@pytest.mark.parametrize("words", ["--scale 0.0005", "till.txt --separator ; --format baskets -r 2"])
def test_the_whole_command_is_timed_by_phase(study, words):
    Path("till.txt").write_text("a b;c\na b;c;g\nd;e\nd;e;f\n" * 250)
    study("--series", "command", "--ranks", 2, "--repeats", 1, *words.split())
    one, two = analyse(stored()).values()
    assert (one.point.case.rows, two.measurement.execution.n_ranks) == (1000, 2)
    assert one.measurement.label_digests == two.measurement.label_digests
    assert all(seconds > 0 for seconds in two.command_seconds.values())
    assert sum(two.command_seconds.values()) == pytest.approx(two.wall.median)
    assert len(page(Path("study.h5")).tables["command"].rows) == 2
    assert sorted(path.name for path in Path().iterdir()) == ["study.h5", "till.txt"]


def test_a_command_that_fails_is_a_failed_point(study):
    with pytest.raises(Stop, match="1 of the points failed"):
        study(
            "--series", "command", "--ranks", 1, "--scale", 1e-5, launcher=script("fails", "echo no; exit 3")
        )
    assert list(stored().failed.values()) == ["exit status 3\nno"]


@pytest.mark.parametrize(("words", "ways"), [("", ["rows", "clusters"]), ("--distribute rows", ["rows"])])
def test_each_way_runs_beside_one_plain_run(study, words, ways):
    Path("till.txt").write_text("a b\na b c\nd e\nd e f\n" * 5)
    study("till.txt", "-r", 2, "--ranks", 2, "--repeats", 1, *words.split())
    measured = list(stored().measured.values())
    assert [measurement.way for measurement in measured] == ["root", *ways]
    by_rows = measured[1]
    assert by_rows.traffic["exchange"][:, 1].sum() == by_rows.execution.collectives["exchange"][0] > 0
    assert all(by_rows.traffic.keys() <= costs.keys() for costs in stored().costs.values())


def test_the_weak_input_has_all_its_clusters_in_its_first_point():
    grid = Grid(series=("weak",))
    rows_of, points = row_source(Ranks(), grid, None), next(iter(grid.weak().values()))
    first, last = (
        len(driver.cluster(rows_of(case), Settings(repulsion=case.repulsion)).ages)
        for case, _ in (points[0], points[-1])
    )
    assert last == pytest.approx(first, rel=0.1)


def test_failed_points_are_kept_and_tried_again(study, mpiexec):
    one_only = script("one-only", f'(($2 == 1)) && exec {mpiexec} "$@"\necho "no such slots" >&2; exit 7')
    with pytest.raises(Stop, match="2 of the points failed"):
        study(*TINY, launcher=one_only)
    first = stored()
    assert {point.ranks for point in first.failed} == {2}
    assert set(first.failed.values()) == {"exit status 7\nno such slots"}

    fails_once = f'[[ $* == *--worker* ]] && mkdir tried && exit 1\nexec {mpiexec} "$@"'
    study(*TINY, launcher=script("fails-once", fails_once))
    second = stored()
    assert (len(second.measured), second.failed) == (4, {})
    for point, measurement in first.measured.items():
        assert second.measured[point].seconds.tolist() == measurement.seconds.tolist()
    fit = driver.cluster(job(generate.letters(40)), Settings(repulsion=3))
    assert {(m.n_clusters, m.profit) for m in second.measured.values()} == {(len(fit.ages), fit.profit)}

    point, measurement = second.measured.popitem()
    record.save_measurement(Path("study.h5"), point, replace(measurement, label_digests=["other"]))
    with pytest.raises(Stop, match="labels differ between runs on 40 rows of letters"):
        study(*TINY)


def test_a_point_that_crashes_its_job_fails_alone(study):
    # No machine has the memory for the large input.
    with pytest.raises(Stop, match="3 of the points failed"):
        study("--series", "published,strong", "--letters", 40, "--ranks", 1, "--scale", 1e12)
    assert {point.case.data for point in stored().measured} == {"letters"}
    assert {point.case.data for point in stored().failed} == {"tall", "census", "baskets"}
    assert all("out of memory" in error or "too big" in error for error in stored().failed.values())


def test_an_interrupted_study_keeps_its_points_and_ends_its_ranks(study, mpiexec):
    stalling = script(
        "stalling",
        f'(($2 == 1)) || [[ $* != *--worker* ]] && exec {mpiexec} "$@"\necho stalled $$; exec sleep 100',
    )
    command = [sys.executable, "-m", "mpiclope", "study", *TINY, "--launcher", stalling]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=ENVIRONMENT) as running:
        job = int(next(line for line in running.stderr if line.startswith("stalled")).split()[1])
        running.send_signal(signal.SIGTERM)
        assert "the same command continues" in running.stderr.read()
    assert running.returncode == 1
    with pytest.raises(ProcessLookupError):
        os.kill(job, 0)
    assert (len(stored().measured), len(stored().pending()), stored().failed) == (2, 2, {})


def test_under_a_launcher_it_measures_that_rank_count(study, mpiclope):
    done = mpiclope("study", *TINY, ranks=2)
    assert "2 of 4 points" in done.stdout
    assert {point.ranks for point in stored().measured} == {2}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--ranks 1,0", "'0' is not a whole number"),
        ("--repeats 2.5", "'2.5' is not a whole number"),
        ("--series strong,fast", "'fast' is not one of"),
        ("--scale nan", "--scale must be above 0"),
        ("-r 2", "apply to an INPUT"),
        ("--distribute rows", "apply to an INPUT"),
        ("--truth 1", "apply to an INPUT"),
        ("till.txt", "give -r"),
        ("till.txt -r 0", "repulsion must be above 0"),
        ("till.txt -r 2 --scale 2", "INPUT replaces"),
        ("till.txt -r 2 -o till.txt", "it is an input"),
        ("absent.txt -r 2", "absent.txt"),
        ("-o till.txt", "till.txt: it holds text"),
        ("-o other.h5", "another study .*--repeats 7"),
        ("-o absent/study.h5", "cannot write"),
        ("--launcher no-such-launcher", "cannot find the launcher"),
    ],
)
def test_refusals_change_nothing(study, words, cause):
    Path("till.txt").write_text("a b\nb c d\n")
    record.create_study(Path("other.h5"), Grid(repeats=7))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(InputError, match=cause):
        study(*shlex.split(words))
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_scripts_are_copied_but_never_over_settings(study):
    study("--copy-scripts", "jobs")
    originals = list((Path(__file__).parents[2] / "slurm").iterdir())
    assert {path.name for path in Path("jobs").iterdir()} == {path.name for path in originals}
    assert all(Path("jobs", path.name).read_bytes() == path.read_bytes() for path in originals)
    assert os.access("jobs/submit.sh", os.X_OK) and os.access("jobs/launch.sh", os.X_OK)
    with pytest.raises(InputError, match="may hold your settings"):
        study("--copy-scripts", "jobs")
