#!/usr/bin/env bash
# sbatch --nodes=4 --ntasks-per-node=8 --gpus-per-node=8 train.sbatch FLAGS
# A task is one rank on one GPU or socket. With --train_dir, a job that is cancelled, preempted or out of time saves,
# and the same command resumes it.
#SBATCH --job-name=cnnbench
#SBATCH --exclusive
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=USR1@120
set -euo pipefail

# Slurm sends SIGTERM to the ranks and to this shell, which must wait while they save. srun must not get it, as it would
# kill them at once. So there is no exec here, and an srun that can ignore the signal is told to.
trap : TERM
options=(--mpi=pmix --cpu-bind=none) # The ranks share out their host's cores themselves.
[[ $(srun --help) != *--ignore-signals* ]] || options+=(--ignore-signals=TERM)
srun "${options[@]}" "${CNNBENCH:-cnnbench}" "$@"
