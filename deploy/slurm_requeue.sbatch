#!/bin/bash
# All pairs on one node, as a job that requeues itself at its time limit until it is done.
# The arguments are those of `dasksim pairwise`, with a .zarr output:
#
#     sbatch --cpus-per-task 64 slurm_requeue.sbatch sets.zarr -o out.zarr
#
# It runs on threads, so it opens no port.
# Status: run on a single-node SLURM 22.05 by `make test-deploy`.
#
#SBATCH --job-name=dasksim
#SBATCH --nodes=1
#SBATCH --cpus-per-task=16
#SBATCH --mem-per-cpu=1G
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@120
set -euo pipefail

export DASK_NUM_WORKERS=$SLURM_CPUS_PER_TASK OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1

# Nothing needs saving first: finished tiles are in the store, and the next run keeps them.
trap 'scontrol requeue "$SLURM_JOB_ID"; wait' USR1

# In the background, since a shell runs no trap while it waits for a foreground command.
dasksim pairwise "$@" &
wait $!
