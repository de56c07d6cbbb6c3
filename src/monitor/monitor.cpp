#include "monitor/monitor.h"

#include <cmath>
#include <utility>

#include "base/error.h"

namespace cnnbench {
namespace {

template <class Transform>
Histogram histogram_of(const Store& store, const std::string& name, Transform transform) {
  Histogram histogram;
  store.for_each_chunk(name, [&](std::span<const float> values) {
    for (const float value : values) histogram.add(transform(value));
  });
  return histogram;
}

void write_tensors(EventFile& events, const Config& config, int64_t step, const Trainer& trainer) {
  const Store& store = trainer.store();
  // An automatic scale may just have changed, which shifts the gradients of that one summary by a factor of 2.
  const double scale = store.get<float>(kLossScale) * config.step.gradient_divisor;
  events.histogram("log_gradients", step,
                   histogram_of(store, kGradients, [&](float g) { return std::log(std::abs(g) / scale); }));
  if (config.monitor.summary_verbosity < 3) return;

  for (const Parameter& parameter : trainer.parameters()) {
    if (!parameter.is_trained()) continue;
    events.histogram(parameter.name, step, histogram_of(store, parameter.name, [](float w) { return w; }));
    events.histogram(parameter.name + "/gradients", step,
                     histogram_of(store, gradient_name(parameter.name), [&](float g) { return g / scale; }));
  }
  const std::vector<float> images = store.read_floats(kImages);
  const int64_t size = config.preprocessing.values_per_image();
  for (int64_t n = 0; n < std::min<int64_t>(config.network.batch, 3); ++n) {
    events.image(fmt::format("images/image/{}", n), step, config.network.image_size,
                 std::span(images).subspan(n * size, size));
  }
}

}  // namespace

Monitor::Monitor(const Config& config, const LogHeader& header, bool writes) : config_(&config) {
  if (!writes) return;
  const MonitorOptions& options = config.monitor;
  try {
    if (!options.events_dir.empty()) events_.emplace(options.events_dir);
  } catch (const UserError& error) {  // The default --eval_dir may be another user's.
    print_notice(fmt::format("{} The run goes on without TensorBoard events.", error.what()));
  }
  if (!options.benchmark_log_dir.empty()) benchmark_log_.emplace(options.benchmark_log_dir, header, options.test_id);
}

template <class File, class Write>
void Monitor::write_to(std::optional<File>& file, Write write) {
  try {
    if (file) write(*file);
  } catch (const UserError& error) {
    print_notice(fmt::format("{} The run goes on without that file.", error.what()));
    file.reset();
  }
}

bool Monitor::has_summary_at(int64_t timed) const {
  const MonitorOptions& options = config_->monitor;
  return options.summary_verbosity > 0 && options.summary_steps > 0 && timed % options.summary_steps == 0;
}

void Monitor::after_step(int64_t timed, const StepRecord& step, const Accuracy& accuracy, const Trainer& trainer) {
  ++steps_;
  seconds_ += step.seconds;
  if (!has_summary_at(timed)) return;
  write_to(events_, [&](EventFile& events) {
    const auto scalar = [&](const char* tag, double value) { events.scalar(tag, step.step, value); };
    scalar("learning_rate", step.learning_rate);
    scalar(config_->loss_name(), step.loss);
    scalar("global_step/sec", std::exchange(steps_, 0) / std::exchange(seconds_, 0));
    if (config_->print_accuracy) {
      scalar("top_1_accuracy", accuracy.top_1);
      scalar("top_5_accuracy", accuracy.top_5);
    }
    if (config_->network.dtype == DType::kF16) scalar("loss_scale", trainer.store().get<float>(kLossScale));
    if (config_->step.scale_interval) scalar("loss_scale_normal_steps", trainer.store().get<int64_t>(kGoodSteps));
    if (config_->monitor.summary_verbosity >= 2) write_tensors(events, *config_, step.step, trainer);
  });
}

void Monitor::after_step_line(int64_t timed, double images_per_sec, const std::optional<Accuracy>& accuracy) {
  write_to(benchmark_log_, [&](BenchmarkLog& log) {
    log.metric("current_examples_per_sec", images_per_sec, timed);
    if (!accuracy) return;
    log.metric("top_1_accuracy", accuracy->top_1, timed);
    log.metric("top_5_accuracy", accuracy->top_5, timed);
  });
}

void Monitor::after_evaluation(const EvaluationRecord& evaluation, double images_per_sec) {
  write_to(events_, [&](EventFile& events) {
    events.scalar("eval/Accuracy@1", evaluation.step, evaluation.top_1);
    events.scalar("eval/Accuracy@5", evaluation.step, evaluation.top_5);
  });
  write_to(benchmark_log_, [&](BenchmarkLog& log) {
    log.metric("eval_top_1_accuracy", evaluation.top_1, evaluation.step);
    log.metric("eval_top_5_accuracy", evaluation.top_5, evaluation.step);
    log.metric("eval_average_examples_per_sec", images_per_sec, evaluation.step);
  });
}

void Monitor::after_last_step(int64_t timed, double images_per_sec) {
  write_to(benchmark_log_, [&](BenchmarkLog& log) { log.metric("average_examples_per_sec", images_per_sec, timed); });
}

}  // namespace cnnbench
