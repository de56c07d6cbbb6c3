#include "run/evaluator.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/progress.h"
#include "formats/safetensors.h"
#include "run/class_tally.h"
#include "run/prediction_writer.h"

namespace cnnbench {
namespace {

// What --logits_file holds: a row for each example that was scored, in the order of the data.
class Logits {
 public:
  void add(Team& team, std::span<const float> batch, std::span<const int32_t> labels) {
    classes_ = batch.size() / labels.size();
    std::string kept_labels, kept_values;
    for (size_t n = 0; n < labels.size(); ++n) {
      if (labels[n] == kNoLabel) continue;
      kept_labels += bytes_of(labels.subspan(n, 1));
      kept_values += bytes_of(batch.subspan(n * classes_, classes_));
    }
    for (const std::string& bytes : team.gather(kept_labels)) labels_ += team.is_first() ? bytes : "";
    for (const std::string& bytes : team.gather(kept_values)) values_ += team.is_first() ? bytes : "";
  }

  void save(const std::filesystem::path& path) const {
    const int64_t rows = labels_.size() / sizeof(int32_t);
    write_safetensors(path, {},
                      {{"logits", {{DType::kF32, {rows, classes_}}, [&](ByteSink sink) { sink(values_); }}},
                       {"labels", {{DType::kI32, {rows}}, [&](ByteSink sink) { sink(labels_); }}}});
  }

 private:
  int64_t classes_ = 0;
  std::string values_;  // They are kept as bytes, as the labels are.
  std::string labels_;
};

}  // namespace

int64_t evaluation_batches(const Config& config, const Source* source) {
  const EvaluationOptions& options = config.evaluation;
  const int64_t batch = config.inference_batch() * config.job.replicas();
  const int64_t examples = examples_in(config, source, Split::kValidation);
  const int64_t one_pass = divide_up(examples, batch);
  if (options.epochs) return std::min<double>(std::ceil(*options.epochs * examples / batch), one_pass);
  if (source == nullptr) return options.batches.value_or(100);
  return std::min(options.batches.value_or(one_pass), one_pass);
}

Evaluator::Evaluator(const Config& config, const Device& device, const Source* source, Team& team, Trainer& trainer,
                     Monitor& monitor)
    : config_(&config),
      source_(source),
      team_(&team),
      trainer_(&trainer),
      monitor_(&monitor),
      batches_(evaluation_batches(config, source)) {
  LoaderOptions options = loader_options(config, device, config.inference_batch(), team.rank());
  options.batches_in_pass = batches_;
  options.destination = trainer.images_on_host(Phase::kInference);
  input_ = open_input(config, source, options, Random(config.seed) / "evaluation");
}

bool Evaluator::is_due(int64_t timed, int64_t epoch_size) const {
  const EvaluationOptions& options = config_->evaluation;
  const auto progress = [&](int64_t steps) {
    return options.in_epochs ? 1.0 * steps * config_->global_batch() / epoch_size : steps;
  };
  const double before = progress(timed - 1);
  const double after = progress(timed);
  if (options.period) return std::floor(before / *options.period) < std::floor(after / *options.period);
  return std::ranges::any_of(options.points, [&](double point) { return before < point && point <= after; });
}

void Evaluator::Result::add_to(RunRecord& run) const {
  run.evaluations.push_back(record);
  if (run.main_evaluation().step == record.step) run.mistakes = mistakes;
}

Evaluator::Result Evaluator::evaluate(int64_t step) {
  Result result{.record = {.step = step}};
  EvaluationRecord& record = result.record;
  // The first replica's model is the one that is saved. The others have moving statistics of their own, and
  // independent ones also have other weights.
  std::optional<BorrowedParameters> borrowed;
  if (config_->mode == Mode::kTrain && config_->update.is_shared) share_statistics(*team_, *trainer_);
  if (config_->mode == Mode::kTrain && !config_->update.is_shared) borrowed.emplace(*team_, *trainer_);
  const bool keeps_logits = team_->gather_values<int>(!config_->evaluation.logits_file.empty())[0] != 0;
  // Only a record shows these counts, so a run without one does not spend time on them.
  std::optional<ClassTally> tally;
  const std::vector<int> has_record = team_->gather_values<int>(!config_->result_file.empty());
  if (source_ != nullptr && std::ranges::count(has_record, 1) > 0) tally.emplace(config_->network.classes);
  Logits logits;
  std::optional<PredictionWriter> predictions;
  if (!config_->evaluation.predictions_file.empty()) predictions.emplace(*config_, *source_, *team_);
  Progress progress("Evaluating", batches_);
  const Stopwatch whole;
  Stopwatch since_line;
  double loss = 0;
  for (int64_t number = 1; number <= batches_; ++number) {
    const JointStep joint =
        step_together(*team_, *trainer_, Phase::kInference, *input_, [&] { return trainer_->infer(); });
    const StepResult& scores = joint.result;
    if (++result.total.step == 1) result.first_batch_seconds = joint.times.seconds;
    result.total.add_times(joint.times);
    record.top_1 += std::round(scores.accuracy.top_1 * scores.examples);
    record.top_5 += std::round(scores.accuracy.top_5 * scores.examples);
    record.examples += scores.examples;
    loss += scores.base_loss * scores.examples;
    std::vector<float> outputs;
    if (keeps_logits || predictions || tally)
      outputs = trainer_->store().read_floats(in_phase(Phase::kInference, kLogits));
    if (keeps_logits) logits.add(*team_, outputs, joint.batch.labels);
    if (predictions) predictions->add(joint.batch, outputs);
    if (tally) tally->add(joint.batch, outputs);
    if (number % config_->display_every == 0) {
      const int64_t images = config_->display_every * config_->inference_batch() * team_->size();
      log_line(fmt::format("{}\t{:.1f} examples/sec", number, images / std::exchange(since_line, {}).seconds()));
    }
    progress.show(number);
  }
  if (record.examples == 0) throw UserError("none of the pictures for evaluation can be decoded.");

  result.images_per_sec = record.examples / whole.seconds();
  if (borrowed) borrowed->give_back();
  if (tally) {
    tally->merge(*team_);
    tally->fill(record);
    if (team_->is_first()) result.mistakes = tally->mistakes(*source_, config_->preprocessing.appearance);
  }
  record.loss = static_cast<float>(loss / record.examples);  // Further digits would depend on the number of replicas.
  record.top_1 /= record.examples;
  record.top_5 /= record.examples;
  log_line(fmt::format("Accuracy @ 1 = {:.4f} Accuracy @ 5 = {:.4f} [{} examples]", record.top_1, record.top_5,
                       record.examples));
  monitor_->after_evaluation(record, result.images_per_sec);
  if (keeps_logits && team_->is_first()) logits.save(config_->evaluation.logits_file);
  if (predictions) predictions->finish();
  return result;
}

}  // namespace cnnbench
