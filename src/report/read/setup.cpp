#include "report/read/setup.h"

#include <algorithm>
#include <cmath>

#include "base/lists.h"
#include "base/text.h"
#include "report/read/op_names.h"
#include "results/statistics.h"

namespace cnnbench {

std::vector<double> Setup::rates() const { return vector_of(runs, &RunRecord::images_per_sec); }

int64_t Setup::devices() const {
  const auto number = [&](std::string_view name, int64_t usual) {
    const auto found = config.find(name);
    const int64_t* value = found == config.end() ? nullptr : std::get_if<int64_t>(&found->second);
    return value != nullptr && *value > 0 ? *value : usual;
  };
  if (runs.empty()) return 1;
  const int64_t batches = runs[0].global_batch / number("batch_size", INT64_MAX);
  return std::max<int64_t>(batches / number("gradient_accumulation_steps", 1), 1);
}

std::string Setup::mode() const {
  if (trait("eval") == "true") return "evaluation";
  return !trait("forward_only") ? "" : trait("forward_only") == "true" ? "inference" : "training";
}

std::optional<std::string> Setup::trait(const std::string& key) const {
  if (key == "source") return source;
  if (key == "variant") return variant;
  if (key == "program") return std::array{"cnnbench", "TensorFlow", "PyTorch"}[static_cast<int>(framework)];
  if (key == "folder") return folder ? std::optional(folder->empty() ? "." : folder->string()) : std::nullopt;
  if (key == "batch_size" && takes_largest_batch) return "max";
  if (key == "devices") return runs.empty() ? std::nullopt : std::optional(std::to_string(devices()));
  if (key == "data") {
    const std::optional<std::string> folder = trait("data_dir");
    return folder ? std::optional<std::string>(folder->empty() ? "synthetic" : "real") : std::nullopt;
  }
  for (const Settings* settings : {&config, &system, environment ? &*environment : &config}) {
    if (const auto found = settings->find(key); found != settings->end()) return setting_text(found->second);
  }
  const bool is_variable = !key.empty() && key[0] >= 'A' && key[0] <= 'Z';
  return is_variable && environment ? std::optional<std::string>("") : std::nullopt;
}

bool is_incidental(std::string_view flag) {
  constexpr std::string_view kFlags[] = {
      "result_file",       "trace_file",    "train_dir", "eval_dir",       "logits_file", "benchmark_log_dir",
      "benchmark_test_id", "display_every", "profile",   "tf_random_seed", "out",         "top_classes"};
  return std::ranges::count(kFlags, flag) > 0;
}

const RunRecord& typical_run(const Setup& setup) {
  const double median = quantile(setup.rates(), 0.5);
  return *std::ranges::min_element(setup.runs, {},
                                   [&](const RunRecord& run) { return std::abs(run.images_per_sec - median); });
}

std::vector<OpTime> op_times_of(const RunRecord& run) {
  return vector_of(run.ops, [](const OpRecord& op) { return OpTime{op.op, class_of_op(op.op), op.layer, op.seconds}; });
}

Setup setup_of(std::vector<RunRecord> runs, Framework framework) {
  const RunRecord& first = runs[0];
  Setup setup{.framework = framework, .config = first.config, .system = first.system};
  if (!first.command.empty() || !first.environment.empty()) setup.environment = first.environment;
  if (!first.command.empty()) {
    std::vector<std::string> words;
    for (const auto& [name, value] : first.environment) words.push_back(name + "=" + setting_text(value));
    words.insert(words.end(), first.command.begin(), first.command.end());
    setup.command = shell_line(words);
  }
  const auto profiled = std::ranges::count_if(runs, [](const RunRecord& run) { return !run.ops.empty(); });
  for (const RunRecord& run : runs) {
    for (const OpTime& op : op_times_of(run)) setup.ops.emplace_back(op).seconds /= profiled;
  }
  setup.rounds.resize(runs.size());
  setup.runs = std::move(runs);
  return setup;
}

}  // namespace cnnbench
