#!/bin/bash
#SBATCH --job-name=mpiclope-study
#SBATCH --output=slurm-study-%j.out
#SBATCH --exclusive
#SBATCH --threads-per-core=1
# The scalability study, one job step for each rank count. Submitted again, it continues.
set -eo pipefail
source "$MPICLOPE_SLURM/settings.sh"
load_environment

exec mpiclope study --ranks "$RANKS" --launcher "${MPICLOPE_SLURM@Q}/launch.sh" "$@" -o "$STUDY_FILE"
