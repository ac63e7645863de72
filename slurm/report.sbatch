#!/bin/bash
#SBATCH --job-name=mpiclope-report
#SBATCH --output=slurm-report-%j.out
#SBATCH --ntasks=1
#SBATCH --time=0:10:00
# The study's page, with its figures and tables in a folder beside it.
set -eo pipefail
source "$MPICLOPE_SLURM/settings.sh"
load_environment

exec "$MPICLOPE_SLURM/launch.sh" -n 1 mpiclope report "$STUDY_FILE" --export "${STUDY_FILE%.h5}-report"
