"""The scripts in slurm/, submitted to a real one-node Slurm that claims 16 cores."""

import csv
import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import cases
import h5py
import numpy as np
import pytest
from conftest import ENVIRONMENT, SEARCH_PATH

from mpiclope import driver, generate
from mpiclope.options.fit import Settings
from mpiclope.study.cores import own_seat

pytestmark = pytest.mark.slurm

ROOT = Path(__file__).parents[2]
CLUSTER = ROOT.parent / "shared" / "tools" / "slurm" / "cluster.sh"


@pytest.fixture(scope="module")
def slurm():
    """Runs a command where it can reach the cluster, and returns what it printed."""
    if not (CLUSTER.exists() and os.geteuid() == 0 and shutil.which("slurmctld", path=SEARCH_PATH)):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs root, Slurm and cluster.sh")
    # munged wants a socket path that is short and open to all, which pytest's folders are not.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        env = ENVIRONMENT | {
            "PATH": SEARCH_PATH,
            "SLURM_TEST_DIR": folder,
            "SLURM_TEST_NS": Path(folder).name,
        }

        def inside(*words):
            return subprocess.check_output(
                [CLUSTER, "exec", *map(str, words)], env=env, text=True, timeout=60
            )

        try:
            subprocess.run([CLUSTER, "start"], env=env, check=True)
            yield inside
        finally:
            subprocess.run([CLUSTER, "stop"], env=env, check=True)
            print(*(log.read_text() for log in Path(folder).glob("slurm*.log")))


@pytest.fixture(scope="module")
def mpi_kind(python):
    library = python("-c", "from mpi4py import MPI; print(MPI.get_vendor())").stdout
    return "pmix" if "Open" in library else "pmi2"


@pytest.fixture
def submit(slurm, mpi_kind, tmp_path, monkeypatch):
    """Edits a copy of the settings as a user would, and returns the jobs' ids by name."""
    monkeypatch.chdir(tmp_path)
    scripts = shutil.copytree(ROOT / "slurm", tmp_path / "my scripts")

    def run(*words, ranks, options=""):
        with (scripts / "settings.sh").open("a") as settings:
            settings.write(f"PARTITION=debug RANKS={ranks} MPI_KIND={mpi_kind} SBATCH_OPTIONS+=({options})\n")
        return dict(re.findall(r"(\w+): job (\d+)", slurm(scripts / "submit.sh", *words)))

    return run


def logs():
    return "".join(path.read_text() for path in sorted(Path().glob("slurm-*.out")))


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, logs()
        time.sleep(0.05)


def ending(slurm, job):
    """The job's record, once it has left the queue."""
    wait_until(lambda: time.sleep(0.25) or job not in slurm("squeue", "--noheader", "--format=%i").split())
    return dict(re.findall(r"(\w+)=(\S+)", slurm("scontrol", "show", "job", job)))


def test_the_study_and_its_report(slurm, submit):
    jobs = submit(
        "study",
        "--series",
        "published,strong",
        "--letters",
        60,
        "--scale",
        0.002,
        "--repeats",
        2,
        ranks="1,2,16",
    )
    assert [ending(slurm, jobs[name])["JobState"] for name in ("study", "report")] == ["COMPLETED"] * 2, (
        logs()
    )

    with Path("study-report/points.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 2 * 3 + 3 * 5  # two windows of letters, and three inputs with one plain run each
    cores = len(own_seat().cores)
    with h5py.File("study.h5") as study:
        for row in rows:
            ranks, window = int(row["Ranks"]), row["Window"].replace("default", "auto")
            name = f"{re.split('[- ]', row['Input'])[0]}-{row['Rows']}"
            way = "" if row["Distribute"] == "auto" else f"-by-{row['Distribute']}"
            alone = study[f"points/{name}-window-{window}-ranks-1"]
            point = study[f"points/{name}{way}-window-{window}-ranks-{ranks}"]
            assert point.attrs["label_digests"] == alone.attrs["label_digests"]
            assert point["environment"].attrs["SLURM_JOB_ID"] == jobs["study"]
            assert point["ranks/seconds/score"].shape == (ranks,)
            assert int(row["Cores"]) == cores
            assert int(row["Idle ranks"]) == np.count_nonzero(point["clusters_held"][:] == 0)
            if ranks <= cores:
                speed_up = np.median(alone["seconds"]) / np.median(point["seconds"])
                assert float(row["Speed-up"]) == pytest.approx(speed_up)
                assert float(row["Efficiency"]) == pytest.approx(speed_up / ranks)
                if ranks == 2:
                    assert float(row["Serial fraction"]) == pytest.approx(2 / speed_up - 1)
            else:
                assert (row["State"], row["Speed-up"], row["Efficiency"]) == ("oversubscribed", "", "")
                projected = float(row["Projected seconds"])
                assert np.median(point["slowest_seconds"]) < projected < float(row["Wall seconds"])
                assert float(row["Projected speed-up"]) == pytest.approx(
                    np.median(alone["seconds"]) / projected
                )
    assert {row["Idle ranks"] for row in rows if row["Input"] == "letters" and row["Ranks"] == "2"} == {
        "0",
        "1",
    }
    assert "identical" in Path("study.html").read_text()
    assert Path("study-report/surface.svg").exists() and Path("study-report/surface.pdf").exists()


def test_a_fit_checkpoints_and_requeues_itself(slurm, submit):
    generate.write("letters", Path("letters.h5"), 8000)
    job = submit("fit", "letters.h5", "-r", 3, "--window", 1, "-o", "run.h5", ranks="2")["fit"]
    wait_until(lambda: "pass 1" in logs())
    slurm("scancel", "--signal=USR1", job)  # what the time limit's warning sends
    wait_until(lambda: slurm("squeue", "--noheader", "--format=%T", "--job", job).strip() == "PENDING")
    assert not Path("run.h5").exists()
    time.sleep(2)  # slurmd may refuse a job that returns within the second in which it ended
    slurm("scontrol", "update", f"job={job}", "StartTime=now")  # a requeued job would wait two minutes

    record = ending(slurm, job)
    assert (record["JobState"], record["Restarts"]) == ("COMPLETED", "1"), logs()
    assert len(re.findall(r"pass 1\b", logs())) == 1, "the second start did not resume"
    unbroken = driver.cluster(cases.job(generate.letters(8000)), Settings(repulsion=3))
    with h5py.File("run.h5") as run:
        assert np.array_equal(run["labels"], unbroken.labels)


def test_a_task_that_makes_no_progress_is_requeued_once_and_alone(slurm, submit):
    os.mkfifo("endless.csv")
    array = submit("fit", "endless.csv", "-r", 2, ranks="2", options="--array=0-1 --hold")["fit"]
    task = f"{array}_1"  # the last has the array's own number

    def state(name):
        record = dict(re.findall(r"(\w+)=(\S+)", slurm("scontrol", "show", "job", name)))
        return record["JobState"], record["Restarts"]

    def warn_while_it_reads():
        wait_until(lambda: state(task)[0] == "RUNNING", 30)
        with Path("endless.csv").open("w"):
            slurm("scancel", "--signal=USR1", task)
            wait_until(lambda: state(task)[0] not in ("RUNNING", "COMPLETING"))

    slurm("scontrol", "release", task)
    warn_while_it_reads()
    assert (state(f"{array}_0"), state(task)) == (("PENDING", "0"), ("PENDING", "1")), logs()
    time.sleep(2)
    slurm("scontrol", "update", f"job={task}", "StartTime=now")
    warn_while_it_reads()
    assert state(task) == ("FAILED", "1")
    assert logs().count("no progress since it was requeued") == 1
    slurm("scancel", array)


def test_commands_work_in_an_interactive_shell(slurm, mpi_kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("typed").write_text(f"""
        mpiclope generate letters -n 200 -o a.dat
        mpiclope fit a.dat -r 2 -o lone.h5
        srun --overlap --mpi={mpi_kind} -n 2 mpiclope fit a.dat -r 2 -o two.h5 </dev/null
        exit
    """)
    keyboard = "echo source typed; until [[ -e over ]]; do sleep 0.1; done"
    session = f"srun -n 2 --mpi={mpi_kind} --pty bash --norc; touch over"
    said = slurm("bash", "-c", f"({keyboard}) | script -qec '{session}' /dev/null")
    for name, n_ranks in ("lone.h5", 1), ("two.h5", 2):
        assert Path(name).exists(), said
        with h5py.File(name) as run:
            assert run.attrs["n_ranks"] == n_ranks


def test_one_command_submits_the_lot(slurm, submit):
    jobs = submit(ranks="1")
    assert f"afterany:{jobs['study']}" in slurm("scontrol", "show", "job", jobs["report"])
    slurm("scancel", jobs["report"], jobs["study"])
    assert ending(slurm, jobs["fit"])["JobState"] == "COMPLETED", logs()
    with h5py.File(f"run-{jobs['fit']}.h5") as run:
        assert len(run["labels"]) == 100_000


def test_a_fit_that_fails_is_not_requeued(slurm, submit):
    record = ending(slurm, submit("fit", "absent.csv", "-r", 2, ranks="2")["fit"])
    assert (record["JobState"], record["ExitCode"], record["Restarts"]) == ("FAILED", "2:0", "0")
    assert logs().count("absent.csv") == 1
