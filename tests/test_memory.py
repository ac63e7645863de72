"""A rank's memory: where its limit comes from, and the scratch files for what does not fit."""

import gc
import os
import re
import resource
import signal
from pathlib import Path

import numpy as np
import psutil
import pytest
from cases import spilling
from combinations import command

from mpiclope import generate
from mpiclope.cli.main import main
from mpiclope.core import memory
from mpiclope.core.errors import InputError
from mpiclope.core.memory import BASE_BYTES, Memory
from mpiclope.core.mpi import Ranks
from mpiclope.engine import regions
from mpiclope.kmeans import lloyd
from mpiclope.options.kmeans import KMeansSettings

MB = 1 << 20


@pytest.mark.parametrize(
    "variables", [{"SLURM_MEM_PER_NODE": "8000"}, {"SLURM_MEM_PER_CPU": "2000", "SLURM_CPUS_ON_NODE": "4"}]
)
def test_the_ranks_of_a_node_share_what_slurm_gives(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert Memory(n_sharing=4).room <= 2000 * MB - BASE_BYTES


@pytest.mark.parametrize("file", ["memory.max", "memory/memory.limit_in_bytes"])
def test_the_room_follows_the_control_group(monkeypatch, tmp_path, file):
    (tmp_path / "cgroup").write_text("0::/job/step\n4:memory:/job/step\n")
    (tmp_path / "memory").mkdir()
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    (tmp_path / file).write_text("max\n")
    assert Memory().room > 100 * MB
    (tmp_path / file).write_text(f"{BASE_BYTES + 100 * MB}\n")
    assert Memory().room <= 100 * MB


def test_arrays_stay_in_memory_until_half_the_room_is_taken_and_again_once_it_is_freed(tmp_path):
    bounded, array = Memory(BASE_BYTES + 4 * MB, tmp_path), np.arange(MB // 4)
    assert bounded.keep(array) is array
    assert bounded.has_room_for(2 * MB)
    assert not bounded.has_room_for(3 * MB)
    copy = bounded.keep(array)
    assert not np.shares_memory(copy, array)
    assert np.array_equal(copy, array)
    del array
    bounded.empty(MB, np.int16)
    assert bounded.scratch.n_bytes == 2 * MB


def test_scratch_has_no_name_takes_no_memory_and_is_freed_with_its_arrays(tmp_path):
    process, bounded = psutil.Process(), Memory(BASE_BYTES, tmp_path)
    files, resident = process.num_fds(), process.memory_info().rss
    arrays = [bounded.full(25 * MB, value, np.int32) for value in (1, 2, 3)]
    sums = [sum(int(array[block].sum()) for block in bounded.slices(len(array), MB)) for array in arrays]
    assert sums == [25 * MB, 50 * MB, 75 * MB]
    assert process.memory_info().rss - resident < 50 * MB
    assert not list(tmp_path.iterdir())
    del arrays, bounded
    gc.collect()
    assert process.num_fds() <= files


def test_a_scratch_folder_that_is_absent_or_full_is_named(tmp_path):
    with pytest.raises(InputError, match=r"cannot keep rows in .*absent .*--scratch.*No such file"):
        Memory(BASE_BYTES, tmp_path / "absent").empty(1, np.int8)
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100 * MB, limits[1]))
    try:
        with pytest.raises(InputError, match=os.strerror(27)):
            Memory(BASE_BYTES, tmp_path).empty(200 * MB, np.int8)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--memory 600", "a size with its unit"),
        ("--memory 0.1g", "at least 400M"),
        ("--scratch absent", "absent is not a folder"),
        ("--memory 400MB", "clusters so far do not fit in a rank's memory: raise --memory"),
    ],
)
def test_memory_that_cannot_do_gets_one_line(tmp_path, monkeypatch, capsys, words, said):
    monkeypatch.chdir(tmp_path)
    generate.write("baskets", Path("baskets.h5"), 90_000)
    assert main(f"fit baskets.h5 -r 3 {words}".split()) == 2
    assert said in capsys.readouterr().err.splitlines()[-1]
    assert [path.name for path in Path().iterdir()] == ["baskets.h5"]


@pytest.mark.parametrize("words", ["-r 2", "-r 2 --polish --shuffle", "-r 2 --replicas 2", "-k 3"])
@pytest.mark.parametrize("kind", ["shoppers", "baskets"])
def test_rows_in_scratch_files_give_the_same_outputs(tmp_path, monkeypatch, kind, words):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(regions, "_REGION_BYTES", 2000)  # so that shuffled rows fill more than a dozen
    generate.write(kind, Path("rows.txt"), 1500)
    command(Ranks(), f"fit rows.txt {words} -o run.h5 --labels held.csv")
    with spilling():
        command(ranks := Ranks(), f"fit rows.txt {words} -o run.h5 --labels spilled.csv")
    assert ranks.memory.scratch.n_bytes > 1500 * (20 if "-r" in words else 8)  # a mixture keeps labels alone
    assert Path("spilled.csv").read_text() == Path("held.csv").read_text()


@pytest.mark.parametrize("words", ["fit --shuffle", "fit --replicas 2", "fit --weights entropy", "kmeans"])
def test_what_cannot_spill_is_refused_with_a_size_that_will_do(tmp_path, monkeypatch, capsys, words):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(memory, "LEAST_LIMIT", 0)
    Path("rows.csv").write_text("a,b\n" + "1,2\n3,4\n" * 40_000)
    words += " -k 2 --algorithm tree" if words == "kmeans" else " -r 2"
    assert main(f"{words} rows.csv --memory {BASE_BYTES // MB + 1}M".split()) == 2
    enough = re.search(
        r"too little memory for .* 80,000 .*: raise (--memory) to (\w+)", capsys.readouterr().err
    )
    assert main([*words.split(), "rows.csv", *enough.groups()]) == 0


@pytest.mark.parametrize("algorithm", ["auto", "p-cluster"])
def test_points_in_scratch_files_give_the_same_centres(tmp_path, algorithm):
    rng, ranks = np.random.default_rng(0), Ranks()
    points = rng.normal(size=(150_000, 2)) + 9 * rng.integers(3, size=(150_000, 2))
    held = lloyd.cluster(ranks, points, KMeansSettings(9, algorithm="tree"))
    ranks.bound_memory(BASE_BYTES + MB, tmp_path)
    spilled = lloyd.cluster(ranks, ranks.memory.keep(points), KMeansSettings(9, algorithm=algorithm))
    assert ranks.memory.scratch.n_bytes >= points.nbytes + 12 * len(points)  # the odds and the labels
    assert spilled.algorithm == algorithm.replace("auto", "direct")
    assert np.array_equal(spilled.centres, held.centres)
    assert np.array_equal(spilled.labels, held.labels)
