#!/usr/bin/env bash
# Intel's quick start: 1,000 steps of ResNet-50 v1.5 in bfloat16, and then an evaluation. See docs/quickstart.md.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
# shellcheck source=quickstart/intel_recipe.sh
source "$here/intel_recipe.sh"

[[ ${Tile-} == [12] ]] || refuse "The environment variable Tile must be 1 or 2."
check_variables

# train_and_evaluate TILE FOLDER FLAG...
train_and_evaluate() {
  local flags=("${recipe[@]}" "--train_dir=$2" "${@:3}")
  { "$cnnbench" "${flags[@]}" && "$cnnbench" "${flags[@]}" --eval "--eval_dir=$2/eval" --display_every=100; } 2>&1 |
    translate intel -v ranks=1 | tee "$OUTPUT_DIR/resnet50_bf16_trn_t$1_raw.log"
}

# Gives this shell one of two tiles, GPUs or halves of the cores.
take_half() {
  local gpus cores
  IFS=, read -ra gpus <<<"${CUDA_VISIBLE_DEVICES-0,1}"
  local nvidia=(/dev/nvidia[0-9]*)
  ((${#gpus[@]} < 2 || ${#nvidia[@]} < 2)) || export CUDA_VISIBLE_DEVICES=${gpus[$1]}
  export ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE ZE_AFFINITY_MASK=0.$1
  mapfile -t cores < <(taskset -pc "$BASHPID" | sed 's/.* //' | tr , '\n' |
    while IFS=- read -r first last; do seq "$first" "${last:-$first}"; done)
  local half=$((${#cores[@]} / 2)) IFS=,
  ((half == 0)) || taskset -pc "${cores[*]:$1*half:half}" "$BASHPID" >/dev/null
}

if ((Tile == 1)); then
  train_and_evaluate 0 "$OUTPUT_DIR" "$@"
else
  "$cnnbench" --version >/dev/null # A checkout builds once, with all cores.
  runs=()
  for tile in 0 1; do
    (
      take_half $tile
      train_and_evaluate $tile "$OUTPUT_DIR/t$tile" "$@"
    ) &
    runs+=($!)
  done
  status=0
  for run in "${runs[@]}"; do wait "$run" || status=$?; done
  exit "$status"
fi
