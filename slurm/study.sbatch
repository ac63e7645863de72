#!/bin/bash
#SBATCH --job-name=mpiclope-study
#SBATCH --output=slurm-study-%j.out
#SBATCH --exclusive
#SBATCH --threads-per-core=1
# The scalability study, one job step for each rank count. Submitted again, it continues.
set -eo pipefail
source "$MPICLOPE_SLURM/settings.sh"
load_environment

ranks=(--ranks "$RANKS")
for word; do
    case $word in --ranks | --ranks=*) ranks=() ;; esac
done
exec mpiclope study "${ranks[@]}" --launcher "${MPICLOPE_SLURM@Q}/launch.sh" "$@" -o "$STUDY_FILE"
