#!/usr/bin/env bash
# sbatch --nodes=4 --ntasks-per-node=8 --gpus-per-node=8 train.sbatch FLAGS
# A task is one rank on one GPU or socket. With --train_dir, a job that is preempted or out of time saves, and the same
# command resumes it.
#SBATCH --job-name=cnnbench
#SBATCH --exclusive
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=USR1@120
set -euo pipefail

# The ranks share out their host's cores themselves.
exec srun --mpi=pmix --cpu-bind=none "${CNNBENCH:-cnnbench}" "$@"
