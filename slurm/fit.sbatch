#!/bin/bash
#SBATCH --job-name=mpiclope-fit
#SBATCH --output=slurm-fit-%j.out
#SBATCH --open-mode=append
#SBATCH --exclusive
#SBATCH --threads-per-core=1
#SBATCH --requeue
#SBATCH --signal=USR1@120
# One fit. Two minutes before the time limit its ranks get USR1, write a checkpoint and exit with 75.
set -eo pipefail
source "$MPICLOPE_SLURM/settings.sh"
load_environment
launch=$MPICLOPE_SLURM/launch.sh

if (($# == 0)); then
    set -- "example-$SLURM_JOB_ID.csv" -r 3.1
    [[ -e $1 ]] || "$launch" -n 1 mpiclope generate census --rows 100000 -o "$1"
fi

output=(-o "run-$SLURM_JOB_ID.h5")
for word; do
    case $word in -o* | --output | --output=*) output=() ;; esac
done
status=0
"$launch" -n "$SLURM_NTASKS" mpiclope fit "${output[@]}" --resume "$@" || status=$?
# 138 is USR1 before Python was up to catch it. Twice would mean that the time limit leaves no time.
if ((status == 75 || (status == 138 && ${SLURM_RESTART_COUNT:-0} == 0))); then
    # One task of an array has the array's own number, and that would requeue them all.
    task=${SLURM_ARRAY_TASK_ID:+${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID}
    exec scontrol requeue "${task:-$SLURM_JOB_ID}"
fi
exit $status
