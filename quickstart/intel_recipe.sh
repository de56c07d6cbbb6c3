# shellcheck shell=bash
# The checks and the recipe of Intel's quick start for ResNet-50 v1.5.
# shellcheck source=quickstart/common.sh
source "${here:?}/common.sh"

check_variables() {
  local name
  for name in OUTPUT_DIR DATASET_DIR PRECISION; do
    [[ -n ${!name-} ]] || refuse "The required environment variable $name is not set."
  done
  [[ $PRECISION == bfloat16 ]] || refuse "PRECISION is $PRECISION, and must be bfloat16."
  [[ -d $DATASET_DIR ]] || refuse "DATASET_DIR is $DATASET_DIR, which is not a directory."
  [[ ${BATCH_SIZE:=256} =~ ^[1-9][0-9]*$ ]] || refuse "BATCH_SIZE is $BATCH_SIZE, and must be a whole number above 0."
  mkdir -p -- "$OUTPUT_DIR" || exit 1
  [[ -z $(ls -A -- "$OUTPUT_DIR") ]] || refuse "OUTPUT_DIR is $OUTPUT_DIR, which is not empty."

  # The model's own schedule is Intel's: 0.128 for each 256 images, with 5 epochs of warm-up.
  # shellcheck disable=SC2034
  recipe=(--model=resnet50_v1.5 --precision=bf16 "--batch_size=$BATCH_SIZE" "--data_dir=$DATASET_DIR" --ml_perf
    --data_format=NHWC --tf_random_seed=2 --optimizer=momentum --nonesterov --weight_decay=1e-4
    --gradient_reduction=mean --num_batches=1000 "${each_step[@]}")
}
