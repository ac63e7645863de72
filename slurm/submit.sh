#!/bin/bash
# Submits jobs that run in the current folder, with the cluster's details from settings.sh.
set -eo pipefail

MPICLOPE_SLURM=$(cd "$(dirname "$0")" && pwd)
export MPICLOPE_SLURM  # Slurm runs a copy of each script, which must find the other files
source "$MPICLOPE_SLURM/settings.sh"

load_environment
if ! command -v mpiclope >/dev/null; then
    echo "jobs would not find mpiclope: edit load_environment in $MPICLOPE_SLURM/settings.sh" >&2
    exit 2
fi

# submit NAME [SBATCH_OPTION...] -- [ARGUMENT...]; sets $job
submit() {
    local name=$1 options=(--parsable --export=ALL ${PARTITION:+"--partition=$PARTITION"} ${ACCOUNT:+"--account=$ACCOUNT"})
    while shift && [[ $1 != -- ]]; do options+=("$1"); done
    job=$(sbatch "${options[@]}" "${SBATCH_OPTIONS[@]}" "$MPICLOPE_SLURM/$name.sbatch" "${@:2}")
    job=${job%%;*}  # a federation adds the cluster's name
    echo "$name: job $job, log in slurm-$name-$job.out"
}

whole=(--nodes="$NODES" --ntasks="${RANKS##*,}" ${MEMORY:+"--mem=$MEMORY"})  # --exclusive grants no memory

fit() {
    submit fit "${whole[@]}" --time="$FIT_TIME" -- "$@"
}

study() {
    if [[ " $*" =~ \ (-o|--output) ]]; then
        echo "the report job must know the study's file too: set STUDY_FILE in settings.sh" >&2
        exit 2
    fi
    submit study "${whole[@]}" --time="$STUDY_TIME" -- "$@"
    # Not afterok: a study with a failed point, or one that ran out of time, still has a report.
    submit report ${MEMORY:+--mem=2G} --dependency="afterany:$job" --
}

case ${1:-all} in
all) fit && study ;;
fit | study) "$@" ;;
*)
    echo "usage: $0                          an example fit, the study and its report"
    echo "       $0 study [OPTION...]        the study and its report (mpiclope study --help)"
    echo "       $0 fit INPUT [OPTION...]    one fit (mpiclope fit --help)"
    exit 2
    ;;
esac
