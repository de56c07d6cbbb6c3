#include <cmath>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <re2/re2.h>

#include "base/error.h"
#include "results/read/parsers.h"

namespace cnnbench {
namespace {

// A line without what launchers, schedulers and terminals add to it.
struct LogLine {
  explicit LogLine(std::string_view raw) : text(raw) {
    static const RE2 kColour(R"(\x1b(\[[0-9;?]*[ -/]*[@-~]|\([A-Z]))", RE2::Latin1);
    static const RE2 kTime(
        R"(\w{3} \w{3} [ \d]\d [\d:]{8} \d{4}|\[?(\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d([.,]\d+)?(Z|[+-]\d\d:?\d\d)?\]?:? ?)",
        RE2::Latin1);
    // As from mpirun and horovodrun; Intel MPI, torchrun and kubectl; srun; and Docker Compose.
    static const RE2 kRank(
        R"(^\s*(?:\[[^\]]*,(\d+)\](?:<std\w+>)?:?|\[([^\]\s]+)\](?:<std\w+>)?:?|(\d+):|(\S+)\s+\|) ?)", RE2::Latin1);
    RE2::GlobalReplace(&text, kColour, "");
    RE2::GlobalReplace(&text, kTime, "");
    std::string_view rest = text;
    std::array<std::string, 4> forms;
    if (RE2::Consume(&rest, kRank, &forms[0], &forms[1], &forms[2], &forms[3]))
      rank = forms[0] + forms[1] + forms[2] + forms[3];
    text = std::string(absl::StripAsciiWhitespace(rest));
  }

  std::string text;
  std::string rank;  // Empty if the line has no such prefix.
};

class LogParser {
 public:
  void read(const LogLine& line) {
    static const RE2 kField(R"(^([A-Za-z][A-Za-z ]*):\s+(.*))");
    std::string label, value;
    const bool is_field = RE2::FullMatch(line.text, kField, &label, &value);
    const bool starts_header = is_field && (label == "TensorFlow" || label == "cnnbench" || label == "Model");
    // Every rank of the original prints everything. Those are neither repeats nor parts of a sum.
    if (starts_header && !is_notice(label, value) && (!rank_ || rank_->empty() != line.rank.empty())) rank_ = line.rank;
    if (rank_ && *rank_ != line.rank) return;
    if (starts_header && !is_notice(label, value) && is_past_header_ && totals_to_skip_ <= 0) end_run();
    is_field ? read_field(label, value) : read_result(line.text);
  }

  ParsedLog finish() {
    const int64_t last_step = run_.steps.empty() ? 0 : run_.steps.back().step;
    end_run();
    if (!log_.runs.empty() || log_.unfinished_runs == 0) return std::move(log_);
    throw UserError("it is cut off, or its run failed: it has no whole 'total images/sec' line{}",
                    last_step > 0 ? fmt::format(", and ends at step {}", last_step) : "");
  }

 private:
  static bool is_notice(std::string_view label, std::string_view value) {
    return label == "cnnbench" && !RE2::FullMatch(value, R"([\d.]+)");
  }

  void read_field(const std::string& label, const std::string& value) {
    const std::string word = value.substr(0, value.find_first_of(" ,"));
    int64_t number = 0;
    const bool is_number = absl::SimpleAtoi(word, &number);
    Settings& config = run_.config;
    if (label == "TensorFlow" || (label == "cnnbench" && !is_notice(label, value))) {
      log_.framework = label == "cnnbench" ? Framework::kCnnbench : Framework::kTensorFlow;
      run_.system[absl::AsciiStrToLower(label)] = value;
    } else if (label == "Model") {
      config["model"] = value == "lenet5" ? "lenet" : value;
    } else if (label == "Dataset") {
      config["data_name"] = word;
      config["data_dir"] = value.ends_with("(synthetic)") ? Setting() : std::string("not in the log");
    } else if (label == "Mode") {
      config["forward_only"] = value.starts_with("forward") || value.ends_with("FORWARD_ONLY");
      config["eval"] = value == "evaluation";
    } else if (label == "Batch size" && is_number) {
      config["batch_size"] = run_.global_batch = number;
    } else if (label == "Num batches" && is_number) {
      config["num_batches"] = number;
    } else if (label == "Devices") {
      config["device"] = std::string(absl::AsciiStrToLower(value).find("gpu") == std::string::npos ? "cpu" : "gpu");
      const bool all_print = log_.framework == Framework::kTensorFlow && rank_.value_or("").empty();
      printers_ = all_print && value.find("horovod") != std::string::npos ? 1 + std::ranges::count(value, ',') : 1;
    } else if (const auto flag = kFlagsByLabel.find(label); flag != kFlagsByLabel.end()) {
      config[flag->second] = word;
    }
  }

  void read_result(const std::string& text) {
    static const RE2 kBatch(R"(^(\d+)(?:\.0)? per device)");
    static const RE2 kStep(R"(^(\d+)\s+images/sec: (\S+) \+/- \S+ \(jitter = \S+\)\s+(\S+))");
    static const RE2 kTotal(R"(total images/sec: (\d+\.\d\d))");
    static const RE2 kEvaluation(R"(evaluation at global_step (\d+))");
    static const RE2 kAccuracy(R"(Accuracy @ 1 = (\S+) Accuracy @ 5 = (\S+) \[(\d+) examples\])");
    int64_t number = 0;
    double rate = 0, loss = 0;
    EvaluationRecord evaluation{.step = evaluated_step_};
    if (RE2::PartialMatch(text, kBatch, &number)) {
      run_.config["batch_size"] = batch_ = std::max<int64_t>(number, 1);
    } else if (RE2::PartialMatch(text, kStep, &number, &rate, &loss)) {
      is_past_header_ = true;
      if (!run_.steps.empty() && number <= run_.steps.back().step) return;
      run_.steps.push_back({.step = number, .loss = loss});
      run_.non_finite_loss |= !std::isfinite(loss);
      step_rate_ = rate;
    } else if (RE2::PartialMatch(text, kTotal, &rate)) {
      is_past_header_ = true;
      if (run_.images_per_sec > 0 && !run_.config.empty()) {
        --totals_to_skip_;
        return;
      }
      if (run_.images_per_sec > 0) log_.runs.push_back(run_);  // Only the totals of several runs were kept.
      run_.images_per_sec = rate;
      totals_to_skip_ = printers_ - 1;
    } else if (RE2::PartialMatch(text, kAccuracy, &evaluation.top_1, &evaluation.top_5, &evaluation.examples)) {
      run_.evaluations.push_back(evaluation);
    } else if (text == "Done with training" && run_.images_per_sec == 0) {  // Such a run has no total.
      run_.images_per_sec = step_rate_ * (is_horovod() ? run_.global_batch / batch_ : 1);
    } else {
      RE2::PartialMatch(text, kEvaluation, &evaluated_step_);
    }
  }

  bool is_horovod() const {
    const auto mode = run_.config.find("variable_update");
    return mode != run_.config.end() && setting_text(mode->second) == "horovod";
  }

  void end_run() {
    if (run_.images_per_sec > 0 && std::isfinite(run_.images_per_sec)) {
      log_.runs.push_back(run_);
    } else if (run_.config.contains("model") || !run_.steps.empty()) {
      ++log_.unfinished_runs;
    }
    run_ = {};
    is_past_header_ = false;
    step_rate_ = 0;
    evaluated_step_ = 0;
  }

  static inline const std::map<std::string, std::string> kFlagsByLabel{{"Data format", "data_format"},
                                                                       {"Optimizer", "optimizer"},
                                                                       {"Variables", "variable_update"},
                                                                       {"Precision", "precision"},
                                                                       {"Kernels", "kernels"}};

  ParsedLog log_;
  std::optional<std::string> rank_;  // The one that is listened to.
  RunRecord run_;
  bool is_past_header_ = false;
  int64_t printers_ = 1;  // Ranks whose lines cannot be told apart.
  int64_t totals_to_skip_ = 0;
  int64_t batch_ = 1;
  double step_rate_ = 0;  // Under Horovod, of one rank.
  int64_t evaluated_step_ = 0;
};

}  // namespace

ParsedLog parse_log(std::string_view text) {
  LogParser parser;
  for (const std::string_view line : absl::StrSplit(text, absl::ByAnyChar("\r\n"), absl::SkipEmpty()))
    parser.read(LogLine(line));
  return parser.finish();
}

}  // namespace cnnbench
