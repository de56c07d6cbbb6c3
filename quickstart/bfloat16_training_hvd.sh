#!/usr/bin/env bash
# Intel's quick start on two ranks: 1,000 steps of ResNet-50 v1.5 in bfloat16. See docs/quickstart.md.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
# shellcheck source=quickstart/intel_recipe.sh
source "$here/intel_recipe.sh"

check_variables
"$cnnbench" launch -np 2 "${recipe[@]}" "--train_dir=$OUTPUT_DIR/main" "$@" 2>&1 |
  translate intel -v ranks=2 -v 'prefix=[0] ' | tee "$OUTPUT_DIR/resnet50_bfloat16_training_hvd.log"
