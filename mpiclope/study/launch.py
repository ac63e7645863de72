"""Starts one MPI job for each rank count, and records the points that fail."""

import json
import logging
import os
import shlex
import shutil
import subprocess
import sys
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from mpiclope.core.errors import InputError
from mpiclope.records import study as record
from mpiclope.study import cores

log = logging.getLogger(__name__)

_MOST_FALSE_STARTS = 3
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"), "1"
)
# Open MPI 4 and 5 refuse more ranks than cores unless told otherwise.
_ANY_COUNT = {
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}
# A waiting rank should spin if it has a core to itself, and give way if not.
_YIELD_SWITCHES = (
    "MPIR_CVAR_ENABLE_HEAVY_YIELD",
    "MPIR_CVAR_CH4_PROGRESS_THROTTLE",
    "OMPI_MCA_mpi_yield_when_idle",
)


def find_launcher(command: str | None) -> list[str]:
    """By default the `mpiexec` beside this Python, where an MPI wheel puts it, or else the one on PATH."""
    if command is None:
        words = [shutil.which("mpiexec", path=Path(sys.executable).parent) or "mpiexec"]
    else:
        try:
            words = shlex.split(command) or [""]
        except ValueError as error:
            raise InputError(f"cannot read the launcher {command!r}: {error}") from error
    if not shutil.which(words[0]):
        raise InputError(f"cannot find the launcher {words[0]!r}: load your MPI, or name one with --launcher")
    return words


def launch_pending(path: Path, launcher: Sequence[str], worker: Sequence[str]) -> None:
    """`worker` is a command that measures the pending points of the rank count it is started on."""
    for ranks in record.load_study(path).grid.ranks:
        start = [*launcher, "-n", str(ranks)]
        false_starts = 0
        while record.load_study(path).pending_fits(ranks):
            _, last_words = run_job([*start, *worker], ranks > 1 and cores.oversubscribed(seats_of(start)))
            study = record.load_study(path)
            # A job that began no point failed to start. That can be chance, so it gets a few tries.
            false_starts += not study.started
            lost = study.started or (study.pending_fits(ranks) if false_starts >= _MOST_FALSE_STARTS else [])
            record.mark(path, lost, "failed", error=last_words)
            for point in lost:
                log.error("%s: failed", point.name)


def seats_of(start: Sequence[str]) -> list[cores.Seat]:
    """Asks the launcher where it puts ranks, since MPI must be told to yield before it starts."""
    probe = [*start, sys.executable, "-m", cores.__name__]
    said = subprocess.run(probe, env=_environment(), stdin=subprocess.DEVNULL, capture_output=True, text=True)
    lines = (line.partition(cores.SEAT_MARK)[2] for line in said.stdout.splitlines())
    return [cores.Seat(*json.loads(line)) for line in lines if line]


def run_job(command: Sequence[str], oversubscribed: bool, is_quiet: bool = False) -> tuple[int, str]:
    """Passes the job's output on as it comes. Returns its status, and how it ended with its last lines."""
    last_lines: deque[str] = deque(maxlen=20)
    with subprocess.Popen(
        command,
        env=_environment() | dict.fromkeys(_YIELD_SWITCHES, str(int(oversubscribed))),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as job:
        try:
            for line in job.stdout or ():
                sys.stderr.write("" if is_quiet else line)
                last_lines.append(line)
            job.wait()
        finally:
            job.terminate()  # if the study is interrupted, its ranks must not outlive it
    return job.returncode, f"exit status {job.returncode}\n{''.join(last_lines)}".rstrip()


def _environment() -> dict[str, str]:
    # `os.environ` is as it was before MPI started here, so a child does not take on this process's identity.
    return _ANY_COUNT | dict(os.environ) | _ONE_THREAD
