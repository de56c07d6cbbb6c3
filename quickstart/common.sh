# shellcheck shell=bash
# What the quick-start scripts share. They set $here to their folder.

refuse() {
  echo "$*" >&2
  exit 1
}

# CNNBENCH, or else the one that belongs to these scripts: in a checkout, or in an installation.
for cnnbench in "${CNNBENCH-}" "${here:?}/../cnnbench" "$here/../../../bin/cnnbench" cnnbench; do
  [[ ! -f $cnnbench ]] || break
done
[[ -z ${CNNBENCH-} ]] || cnnbench=$CNNBENCH

# Each step's own rate, loss and accuracy, for a script that writes them in another program's words.
# shellcheck disable=SC2034
each_step=(--num_warmup_batches=0 --display_every=1 --display_perf_ewma=1 --print_training_accuracy)

# translate NAME [-v VARIABLE=value ...]: runs NAME.awk on a log, line by line as it comes.
translate() {
  local program=(awk)
  [[ $(awk -W version 2>&1 </dev/null) != mawk* ]] || program+=(-W interactive)
  LC_ALL=C "${program[@]}" "${@:2}" -f "$here/$1.awk"
}
