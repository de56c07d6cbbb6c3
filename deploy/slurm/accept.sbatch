#!/usr/bin/env bash
# sbatch --nodes=128 --ntasks-per-node=8 --gpus-per-node=8 accept.sbatch [--duration=2h] [--baseline=FOLDER]
# Writes accept-JOB/report.html where it was submitted, which all hosts must see.
#SBATCH --job-name=cnnbench-accept
#SBATCH --exclusive
#SBATCH --no-kill
set -euo pipefail

# The others must go on when a task or a node dies, and however long after the first they end.
exec srun --mpi=pmix --cpu-bind=none --kill-on-bad-exit=0 --no-kill --wait=0 \
  "${CNNBENCH:-cnnbench}" accept "--out=accept-$SLURM_JOB_ID" "$@"
