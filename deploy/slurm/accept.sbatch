#!/usr/bin/env bash
# sbatch --nodes=128 --ntasks-per-node=8 --gpus-per-node=8 accept.sbatch [--duration=2h] [--baseline=FOLDER]
# Writes accept-JOB/report.html where it was submitted, which all hosts must see.
#SBATCH --job-name=cnnbench-accept
#SBATCH --exclusive
#SBATCH --no-kill
set -euo pipefail
program=${CNNBENCH:-cnnbench} folder=accept-$SLURM_JOB_ID

# The others must go on when a task or a node dies, and however long after the first they end.
srun --mpi=pmix --cpu-bind=none --kill-on-bad-exit=0 --no-kill --wait=0 "$program" accept "--out=$folder" "$@" && exit
[[ ! -f $folder/report.html ]] || exit 3
# A fault in MPI ends all tasks at once, and leaves the judging to us.
"$program" report "$folder" "--out=$folder/report.html"
exit 3
