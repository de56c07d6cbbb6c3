#include "train/evaluator.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/progress.h"
#include "base/signals.h"
#include "train/safetensors.h"

namespace cnnbench {
namespace {

// What --logits_file holds: a row for each example that was scored, in the order of the data.
class Logits {
 public:
  void add(const Store& store, std::span<const int32_t> labels) {
    const std::vector<float> batch = store.read_floats(in_phase(Phase::kInference, kLogits));
    classes_ = batch.size() / labels.size();
    for (size_t n = 0; n < labels.size(); ++n) {
      if (labels[n] == kNoLabel) continue;
      labels_.push_back(labels[n]);
      values_.insert(values_.end(), batch.begin() + n * classes_, batch.begin() + (n + 1) * classes_);
    }
  }

  void save(const std::filesystem::path& path) const {
    const int64_t rows = labels_.size();
    write_safetensors(
        path, {},
        {{"logits", {{DType::kF32, {rows, classes_}}, [&](ByteSink sink) { sink(bytes_of(std::span(values_))); }}},
         {"labels", {{DType::kI32, {rows}}, [&](ByteSink sink) { sink(bytes_of(std::span(labels_))); }}}});
  }

 private:
  int64_t classes_ = 0;
  std::vector<float> values_;
  std::vector<int32_t> labels_;
};

}  // namespace

int64_t evaluation_batches(const Config& config, const Source* source) {
  const EvaluationOptions& options = config.evaluation;
  const int64_t batch = config.inference_batch();
  const int64_t examples = examples_in(config, source, Split::kValidation);
  const int64_t one_pass = divide_up(examples, batch);
  if (options.epochs) return std::min<double>(std::ceil(*options.epochs * examples / batch), one_pass);
  if (source == nullptr) return options.batches.value_or(100);
  return std::min(options.batches.value_or(one_pass), one_pass);
}

Evaluator::Evaluator(const Config& config, const Source* source, Trainer& trainer, Monitor& monitor)
    : config_(&config), trainer_(&trainer), monitor_(&monitor), batches_(evaluation_batches(config, source)) {
  LoaderOptions options = loader_options(config, trainer.backend(), config.inference_batch());
  options.batches_in_pass = batches_;
  input_ = open_input(config, source, options, Random(config.seed) / "evaluation");
}

bool Evaluator::is_due(int64_t timed, int64_t epoch_size) const {
  const EvaluationOptions& options = config_->evaluation;
  const auto progress = [&](int64_t steps) {
    return options.in_epochs ? 1.0 * steps * config_->network.batch / epoch_size : steps;
  };
  const double before = progress(timed - 1);
  const double after = progress(timed);
  if (options.period) return std::floor(before / *options.period) < std::floor(after / *options.period);
  return std::ranges::any_of(options.points, [&](double point) { return before < point && point <= after; });
}

Evaluator::Result Evaluator::evaluate(int64_t step) {
  Result result{.record = {.step = step}};
  EvaluationRecord& record = result.record;
  Logits logits;
  Progress progress("Evaluating", batches_);
  const Stopwatch whole;
  Stopwatch since_line;
  for (int64_t number = 1; number <= batches_; ++number) {
    throw_if_interrupted();
    const Stopwatch stopwatch;
    const Batch batch = input_->next();
    trainer_->feed(Phase::kInference, batch);
    const double input_wait = stopwatch.seconds();
    const StepResult scores = trainer_->infer();
    result.batches.push_back({number, stopwatch.seconds(), input_wait});
    record.top_1 += std::round(scores.accuracy.top_1 * scores.examples);
    record.top_5 += std::round(scores.accuracy.top_5 * scores.examples);
    record.examples += scores.examples;
    if (!config_->evaluation.logits_file.empty()) logits.add(trainer_->store(), batch.labels);
    if (number % config_->display_every == 0) {
      const int64_t images = config_->display_every * config_->inference_batch();
      log_line(fmt::format("{}\t{:.1f} examples/sec", number, images / std::exchange(since_line, {}).seconds()));
    }
    progress.show(number);
  }
  if (record.examples == 0) throw UserError("none of the pictures for evaluation can be decoded.");

  result.images_per_sec = record.examples / whole.seconds();
  record.top_1 /= record.examples;
  record.top_5 /= record.examples;
  log_line(fmt::format("Accuracy @ 1 = {:.4f} Accuracy @ 5 = {:.4f} [{} examples]", record.top_1, record.top_5,
                       record.examples));
  monitor_->after_evaluation(record, result.images_per_sec);
  if (!config_->evaluation.logits_file.empty()) logits.save(config_->evaluation.logits_file);
  return result;
}

}  // namespace cnnbench
