#!/bin/bash
# launch.sh -n RANKS [SRUN_OPTION...] COMMAND...
# Starts ranks inside a job: one to a physical core, on as few of the job's nodes as will hold them.
set -eo pipefail
source "$MPICLOPE_SLURM/settings.sh"

ranks=$2
per_node=$(((SLURM_NTASKS + SLURM_JOB_NUM_NODES - 1) / SLURM_JOB_NUM_NODES))
nodes=$(((ranks + per_node - 1) / per_node))

# --wait ends the step if one rank dies. --kill-on-bad-exit would turn a fit's exit status 75 into a kill.
exec srun ${MPI_KIND:+"--mpi=$MPI_KIND"} --nodes="$nodes" --ntasks="$ranks" --threads-per-core=1 --cpu-bind=cores \
    --kill-on-bad-exit=0 --wait=30 "${@:3}"
