"""What the environment says of how this process was started, before MPI has begun or in place of it."""

import fcntl
import os
import stat
import threading
from contextlib import suppress

# In both lists, an mpiexec comes before the srun whose shell it may have been typed in.
_RANKS = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "PALS_RANKID", "SLURM_PROCID")
# Not SLURM_NTASKS, which a batch script inherits even when it starts one process.
_SIZES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")
OPEN_MPI = "OMPI_COMM_WORLD_SIZE"
HYDRA = "MPI_LOCALNRANKS"  # the mpiexec of MPICH and Intel MPI
_MPIEXECS = (OPEN_MPI, HYDRA, "PALS_RANKID")
_HYDRA_STDIN = 1 << 16  # bytes that it is sure to hand on


def is_first() -> bool:
    """Whether this is the launcher's process 0, or was started without one."""
    return next((os.environ[name] for name in _RANKS if name in os.environ), "0") == "0"


def is_launched() -> bool:
    return any(name in os.environ for name in _RANKS)


def size() -> tuple[int, str]:
    """How many processes were started, and the variable that says so."""
    return next(((int(os.environ[name]), name) for name in _SIZES if name in os.environ), (1, ""))


def has_more_ranks_than_cpus() -> bool:
    """On this node, under Hydra. A rank's own affinity would not tell, since it may be bound to one CPU."""
    return int(os.environ.get(HYDRA, 0)) > (os.cpu_count() or 1)


def is_alone_in_slurm_shell() -> bool:
    """Whether it was typed in the shell of `srun --pty bash`, and so has a task's variables but no peers."""
    if "SLURM_PTY_PORT" not in os.environ or any(name in os.environ for name in _MPIEXECS):
        return False
    import psutil

    # An srun that is typed in that shell passes the variable on. Its tasks are commands, and no bare shell.
    try:
        task = psutil.Process(int(os.environ["SLURM_TASK_PID"])).cmdline()
    except (KeyError, psutil.Error):
        return True
    return size()[0] == 1 or all(word.startswith("-") for word in task[1:])


def stdin_fault() -> str | None:
    """Why standard input cannot be read, if it cannot. Call it at once, before anything slow.

    Hydra kills the job whenever its pipe is full, and fills it faster than any process can empty it. So
    a short input is taken in and put back, and a long one is thrown away, to keep the job alive to say so.
    That helps only if the input is slow to begin. Otherwise the job is killed before Python has started.
    """
    if HYDRA not in os.environ or not is_first() or not stat.S_ISFIFO(os.fstat(0).st_mode):
        return None
    with suppress(AttributeError, OSError):
        fcntl.fcntl(0, fcntl.F_SETPIPE_SZ, 1 << 20)
    with open(0, "rb", closefd=False) as stdin:
        if len(data := stdin.read(_HYDRA_STDIN + 1)) > _HYDRA_STDIN:
            while stdin.raw.read(1 << 20):
                pass
            return (
                "MPICH's mpiexec cannot hand on over 64 kB of standard input: "
                "in place of -, name the file, or write <(COMMAND) to read a command's output"
            )
    out, into = os.pipe()
    threading.Thread(target=_fill, args=(into, data), daemon=True).start()
    os.dup2(out, 0)
    return None


def _fill(pipe: int, data: bytes) -> None:
    with open(pipe, "wb") as file:
        file.write(data)
