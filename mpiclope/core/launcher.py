"""What the environment says of how this process was started, before MPI has begun or in place of it."""

import os

# In both lists, an mpiexec comes before the srun whose shell it may have been typed in.
_RANKS = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "PALS_RANKID", "SLURM_PROCID")
# Not SLURM_NTASKS, which a batch script inherits even when it starts one process.
_SIZES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")
OPEN_MPI = "OMPI_COMM_WORLD_SIZE"
HYDRA = "MPI_LOCALNRANKS"  # the mpiexec of MPICH and Intel MPI
_MPIEXECS = (OPEN_MPI, HYDRA, "PALS_RANKID")


def is_first() -> bool:
    """Whether this is the launcher's process 0, or was started without one."""
    return next((os.environ[name] for name in _RANKS if name in os.environ), "0") == "0"


def is_launched() -> bool:
    return any(name in os.environ for name in _RANKS)


def size() -> tuple[int, str]:
    """How many processes were started, and the variable that says so."""
    return next(((int(os.environ[name]), name) for name in _SIZES if name in os.environ), (1, ""))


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
