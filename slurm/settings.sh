# Everything that belongs to your cluster. submit.sh and every job read this file.

PARTITION=            # empty: the cluster's default (sinfo lists them)
ACCOUNT=              # empty: your default account
NODES=1
RANKS=1,2,4,8,16      # the study's rank counts, in rising order; a fit uses the last
MPI_KIND=pmi2         # for srun --mpi: pmi2 for MPICH and Intel MPI, pmix for Open MPI, cray_shasta on a Cray;
                      # empty: the cluster's default (srun --mpi=list shows them)
MEMORY=0              # of each node, such as 64G, which its ranks share; 0: all; empty: the cluster's default
FIT_TIME=4:00:00      # a fit that needs longer checkpoints and requeues itself
STUDY_TIME=1:00:00
STUDY_FILE=study.h5   # its report is study.html, with figures and tables in study-report/
SBATCH_OPTIONS=()     # anything else, such as (--qos=short --constraint=icelake)

# Runs at the start of every job. Leave it as it is if you submit from a shell where mpiclope works.
load_environment() {
    # module load python openmpi
    # source "$HOME/mpiclope/.venv/bin/activate"
    # export I_MPI_PMI_LIBRARY=/usr/lib64/libpmi2.so    # Intel MPI: wherever Slurm's own library is
    # export NUMBA_CACHE_DIR=$SCRATCH/numba    # compiled kernels; by default under ~/.cache
    PATH=$PATH:$MPICLOPE_SLURM/../.venv/bin    # a checkout's own environment
    export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 NUMBA_NUM_THREADS=1
}
