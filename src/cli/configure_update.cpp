#include "cli/configure_parts.h"

namespace cnnbench {
namespace {

// How tf_cnn_benchmarks' step differs from one update with the mean gradient of the global batch.
struct OriginalStep {
  int gradient_factor = 1;
  int resnet_rate_divisor = 1;  // For the ResNets' own schedule alone, whose rate follows the batch.
  int schedule_divisor = 1;
};

// The parts of a step count as more replicas in each process.
OriginalStep original_step(const std::string& mode, const JobOptions& job, int64_t parts) {
  const int workers = job.processes(), replicas = job.replicas() * parts;
  if (mode == "replicated") return {replicas, replicas};
  if (mode == "horovod" || mode == "collective_all_reduce") return {replicas};
  if (mode == "distributed_all_reduce") return {replicas, 1, workers};
  // Each worker makes an update of its own, at the rate for its own batch.
  return {workers, workers};
}

// The replicas' gradients are only added up, and the update divides the sum. An automatic loss scale is shared out
// among the replicas, so that each example's gradient overflows where it would on one device. A fixed one is not, as
// the gradients would then vanish in fp16 as the job grows.
void configure_scales(Config& config) {
  const JobOptions& job = config.job;
  const bool has_others =
      job.is_asynchronous ? job.replicas_in_process > 1 : job.replicas() > 1 || job.has_parameter_servers();
  config.step.exchanges = config.update.is_shared && has_others;
  if (!config.step.exchanges && config.step.parts == 1) return;
  const int summed = !config.step.exchanges ? 1 : job.is_asynchronous ? job.replicas_in_process : job.replicas();
  const float replicas = summed * config.step.parts;
  // An asynchronous worker's factor applies to what it sends to the servers.
  const float factor = job.is_asynchronous ? 1 : config.update.gradient_factor;
  StepOptions& step = config.step;
  step.backward_share = step.scale_interval ? 1 / replicas : 1;
  step.gradient_divisor = (step.scale_interval ? 1 : replicas) / factor;
}

}  // namespace

void configure_update(Flags& flags, Config& config) {
  const std::string mode = flags.text("variable_update");
  UpdateOptions& update = config.update;
  update.is_shared = mode != "independent";
  config.step.is_compact =
      mode == "replicated" && config.network.dtype == DType::kF16 && flags.get<bool>("compact_gradient_transfer");
  if (config.job.is_asynchronous && config.evaluation.during_training())
    throw UserError(
        "asynchronous workers cannot evaluate during training. Run --eval --eval_interval_secs beside them.");
  if (config.mode != Mode::kTrain) return;

  const OriginalStep original = original_step(mode, config.job, config.step.parts);
  if (flags.text("gradient_reduction") == "sum") {
    update.gradient_factor = original.gradient_factor;
    update.schedule_divisor = original.schedule_divisor;
    update.decay_factor = config.job.is_asynchronous ? 1 : original.gradient_factor;
    config.step.optimizer.weight_decay *= update.decay_factor;
    config.rate.resnet_base /= original.resnet_rate_divisor;
  }
  config.step.repeats_images = !config.data;
  configure_scales(config);
  const bool follows_batch = config.model->schedule == DefaultSchedule::kResNet && !config.rate.initial;
  const int factor =
      original.gradient_factor / (follows_batch ? original.resnet_rate_divisor * original.schedule_divisor : 1);
  if (factor > 1 && !flags.given.contains("gradient_reduction")) {
    print_notice(
        fmt::format("each update uses the mean gradient of the global batch. In this mode tf_cnn_benchmarks takes a "
                    "step {} times as large. To match it, add --gradient_reduction=sum.",
                    factor));
  }
}

}  // namespace cnnbench
