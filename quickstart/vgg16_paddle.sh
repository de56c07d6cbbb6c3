#!/usr/bin/env bash
# Paddle's cluster benchmark, with its flags, its environment and its log lines. See docs/quickstart.md.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
# shellcheck source=quickstart/common.sh
source "$here/common.sh"

declare -A flags=([batch_size]=128 [learning_rate]=0.001 [num_passes]=50 [device]=CPU [device_id]=0 [data_set]=cifar10
  [data_format]=NCHW [local]=True [profile]=False [ps_hosts]="" [trainer_hosts]="" [worker_hosts]="" [job_name]=""
  [task_index]=${PADDLE_INIT_TRAINER_ID-0} [data_dir]=${DATA_DIR-})
others=()
while (($# > 0)); do
  name=${1#--} && name=${name%%=*}
  if [[ $1 != --?* || -z $name || -z ${flags[$name]+known} ]]; then
    others+=("$1")
  elif [[ $1 == *=* ]]; then
    flags[$name]=${1#*=}
  elif [[ $name == profile ]]; then
    flags[profile]=True
  else
    (($# > 1)) || refuse "$1 needs a value."
    flags[$name]=$2
    shift
  fi
  shift
done

case ${flags[local],,} in
  yes | true | t | y | 1) flags[local]=True ;;
  no | false | f | n | 0) flags[local]=False ;;
  *) refuse "--local is ${flags[local]}, and must be true or false." ;;
esac
case ${flags[data_set]} in
  cifar10) classes=10 ;;
  flowers) classes=102 ;;
  *) refuse "--data_set is ${flags[data_set]}, and must be cifar10 or flowers." ;;
esac
[[ ${flags[num_passes]} =~ ^[1-9][0-9]*$ ]] || refuse "--num_passes must be a whole number above 0."

echo "-----------  Configuration Arguments -----------"
for name in "${!flags[@]}"; do echo "$name: ${flags[$name]}"; done | LC_ALL=C sort
echo "------------------------------------------------"

# TensorFlow's twin has --job_name and host lists. Fluid has --local 0 and the environment.
role=${flags[job_name]} servers=${flags[ps_hosts]} workers=${flags[worker_hosts]:-${flags[trainer_hosts]}}
task=${flags[task_index]}
if [[ -z $role && ${flags[local]} == False ]]; then
  port=${PADDLE_INIT_PORT:-30236}
  [[ -n $servers || -z ${PADDLE_INIT_PSERVERS-} ]] || servers=${PADDLE_INIT_PSERVERS//,/:$port,}:$port
  [[ -n $servers ]] || refuse "--local 0 needs --ps_hosts or PADDLE_INIT_PSERVERS."
  # Trainers listen nowhere, so names will do.
  [[ -n $workers ]] || workers=$(seq -s , -f "trainer-%g:$port" 0 $((${TRAINERS:-20} - 1)))
  case ${TRAINING_ROLE:-TRAINER} in
    TRAINER) role=worker ;;
    PSERVER)
      role="ps"
      task=$(tr , '\n' <<<"$servers" | grep -nxF "${POD_IP-}:$port" | cut -d: -f1) ||
        refuse "POD_IP:PADDLE_INIT_PORT is ${POD_IP-}:$port, which is not among the servers $servers."
      task=$((task - 1))
      ;;
    *) refuse "TRAINING_ROLE is $TRAINING_ROLE, and must be TRAINER or PSERVER." ;;
  esac
fi

job=() trainers=1
if [[ -n $role ]]; then
  job=("--job_name=$role" "--task_index=$task" "--ps_hosts=$servers" "--worker_hosts=$workers")
  trainers=$(tr , '\n' <<<"$workers" | wc -l)
fi
[[ $role != ps ]] || exec "$cnnbench" "${job[@]}" "${others[@]}"

[[ -n ${flags[data_dir]} ]] || echo "With no --data_dir or DATA_DIR, the data is synthetic." >&2
[[ ${flags[device]^^} != GPU || -n ${CUDA_VISIBLE_DEVICES+set} ]] || export CUDA_VISIBLE_DEVICES=${flags[device_id]}
# Each trainer reads the whole set in a pass, so a pass is as many epochs as there are trainers.
"$cnnbench" "${job[@]}" --model=vgg16_paddle "--data_name=${flags[data_set]}" "--data_dir=${flags[data_dir]}" \
  "--num_classes=$classes" "--device=${flags[device]}" "--data_format=${flags[data_format]}" \
  "--batch_size=${flags[batch_size]}" "--profile=${flags[profile]}" --optimizer=adam --weight_decay=0 \
  "--init_learning_rate=${flags[learning_rate]}" --gradient_reduction=mean \
  "--num_epochs=$((flags[num_passes] * trainers))" "--eval_during_training_every_n_epochs=$trainers" \
  "${each_step[@]}" "${others[@]}" | translate paddle -v "task=$task" -v "twin=${flags[job_name]:+1}"
