#include <algorithm>
#include <cmath>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <re2/re2.h>

#include "base/error.h"
#include "report/read/parsers.h"

namespace cnnbench {
namespace {

struct LogLine {
  std::string speaker;  // The prefix that a launcher or a scheduler added, without the timestamp.
  std::string text;
};

// Returns nothing for a line with no useful information.
std::optional<LogLine> telling_line(std::string line) {
  static const RE2 kColour(R"(\x1b(\[[0-9;?]*[ -/]*[@-~]|\([A-Z]))", RE2::Latin1);
  static const RE2 kTime(R"((\w{3} )?\w{3} [ \d]\d [\d:]{8}( \d{4})?|[\d/-]*[T ]?\d\d:\d\d:\d\d[\d.,Z+:-]*)",
                         RE2::Latin1);
  static const RE2 kStart(
      R"(\b((?:TensorFlow|cnnbench):\s+\d|(?:Model|Dataset|Mode|Batch size|Num batches|Devices|Data format|Optimizer|)"
      R"(Variables|Parts|Precision|Kernels):\s|[\d.]+ per device|(?:total|\d+)\s+images/sec:|Running warm up|)"
      R"(Done with training|evaluation at global_step|Accuracy @ 1))",
      RE2::Latin1);
  RE2::GlobalReplace(&line, kColour, "");
  std::string_view found;
  if (!RE2::PartialMatch(line, kStart, &found)) return std::nullopt;
  const size_t start = found.data() - line.data();
  LogLine parts{line.substr(0, start), line.substr(start)};
  RE2::GlobalReplace(&parts.speaker, kTime, "");
  RE2::Replace(&parts.speaker, "Running( final)? $", "");
  absl::StripAsciiWhitespace(&parts.speaker);
  absl::StripAsciiWhitespace(&parts.text);
  return parts;
}

bool is_version(const std::string& text) { return text.starts_with("TensorFlow:") || text.starts_with("cnnbench:"); }

// Parses the lines of one speaker, which may still come from several ranks.
class LogParser {
 public:
  void read(const std::string& text) {
    if (is_past_header_ && (is_version(text) || text.starts_with("Model:"))) end_run();
    static const RE2 kField(R"(([A-Za-z ]+):\s+(.*))", RE2::Latin1);
    std::string label, value;
    RE2::FullMatch(text, kField, &label, &value) ? read_field(label, value) : read_result(text);
  }

  ParsedLog finish() {
    end_run();
    return std::move(log_);
  }

 private:
  void read_field(const std::string& label, const std::string& value) {
    static const std::map<std::string, std::string> kFlags{{"Data format", "data_format"},
                                                           {"Optimizer", "optimizer"},
                                                           {"Variables", "variable_update"},
                                                           {"Precision", "precision"},
                                                           {"Kernels", "kernels"}};
    static const RE2 kParts(R"(adds up (\d+) batches of (\d+))");
    const std::string word = value.substr(0, value.find_first_of(" ,"));
    int64_t number = 0, batch = 0;
    const bool is_number = absl::SimpleAtoi(word, &number);
    Settings& config = run_.config;
    if (is_version(label + ":")) {
      log_.framework = label == "cnnbench" ? Framework::kCnnbench : Framework::kTensorFlow;
      run_.system[absl::AsciiStrToLower(label)] = value;
    } else if (label == "Model") {
      config["model"] = value == "lenet5" ? "lenet" : value;
    } else if (label == "Dataset") {
      config["data_name"] = word;
      config["data_dir"] = value.ends_with("(synthetic)") ? Setting() : std::string("not in the log");
    } else if (label == "Mode") {
      config["forward_only"] = value.starts_with("forward") || value.ends_with("FORWARD_ONLY");
      config["eval"] = value == "evaluation" || value.ends_with(".EVAL");
    } else if (label == "Batch size" && is_number) {
      config["batch_size"] = run_.global_batch = number;
    } else if (label == "Parts" && RE2::PartialMatch(value, kParts, &number, &batch)) {
      config["gradient_accumulation_steps"] = number;
      config["batch_size"] = batch;
    } else if (label == "Num batches" && is_number) {
      config["num_batches"] = number;
    } else if (label == "Devices") {
      config["device"] = std::string(absl::AsciiStrToLower(value).find("gpu") == std::string::npos ? "cpu" : "gpu");
      devices_in_step_line_ = value.find("horovod") == std::string::npos ? 1 + std::ranges::count(value, ',') : 1;
    } else if (const auto flag = kFlags.find(label); flag != kFlags.end()) {
      config[flag->second] = word;
    }
  }

  void read_result(const std::string& text) {
    static const RE2 kBatch(R"(^(\d+)(?:\.0)? per device)");
    static const RE2 kStep(R"(^(\d+)\s+images/sec: (\S+) \+/- \S+ \(jitter = \S+\)\s+(\S+))");
    static const RE2 kTotal(R"(^total images/sec: (\d+(?:\.\d+)?))");
    static const RE2 kEvaluation(R"(^evaluation at global_step (\d+))");
    static const RE2 kAccuracy(R"(^Accuracy @ 1 = (\S+) Accuracy @ 5 = (\S+) \[(\d+) examples\])");
    int64_t number = 0;
    double rate = 0, loss = 0;
    EvaluationRecord evaluation{.step = evaluated_step_};
    if (RE2::PartialMatch(text, kBatch, &number)) {
      run_.config["batch_size"] = batch_ = std::max<int64_t>(number, 1);
      return;
    }
    is_past_header_ = true;
    if (RE2::PartialMatch(text, kStep, &number, &rate, &loss)) {
      if (!run_.steps.empty() && number <= run_.steps.back().step) return;
      run_.steps.push_back({.step = number, .loss = loss});
      run_.non_finite_loss |= !std::isfinite(loss);
      log_.last_step = number;
      step_rate_ = rate;
    } else if (RE2::PartialMatch(text, kTotal, &rate)) {
      if (run_.config.empty() && run_.images_per_sec > 0) end_run();  // Only the totals of several runs were kept.
      if (run_.images_per_sec == 0) run_.images_per_sec = rate;       // Later totals come from other ranks.
    } else if (RE2::PartialMatch(text, kAccuracy, &evaluation.top_1, &evaluation.top_5, &evaluation.examples)) {
      run_.evaluations.push_back(evaluation);
    } else if (text.starts_with("Done with training") && run_.images_per_sec == 0) {  // Such a run has no total.
      run_.images_per_sec = step_rate_ * run_.global_batch / batch_ / devices_in_step_line_;
    } else {
      RE2::PartialMatch(text, kEvaluation, &evaluated_step_);
    }
  }

  void end_run() {
    if (run_.images_per_sec > 0) {
      log_.runs.push_back(run_);
    } else if (run_.config.contains("model") || !run_.steps.empty()) {
      ++log_.unfinished_runs;
    }
    run_ = {};
    is_past_header_ = false;
    step_rate_ = 0;
    evaluated_step_ = 0;
  }

  ParsedLog log_;
  RunRecord run_;
  bool is_past_header_ = false;
  int64_t batch_ = 1;
  int64_t devices_in_step_line_ = 1;
  double step_rate_ = 0;
  int64_t evaluated_step_ = 0;
};

// A prefix counts as a speaker only if a header was printed with it. Any other prefix is just stray text before a line.
std::vector<LogParser> parse_by_speaker(std::string_view text) {
  std::vector<LogParser> parsers(1);
  std::map<std::string, size_t> places;
  bool has_versions = false;
  for (const std::string_view raw : absl::StrSplit(text, absl::ByAnyChar("\r\n"), absl::SkipEmpty())) {
    const std::optional<LogLine> line = telling_line(std::string(raw));
    if (!line) continue;
    has_versions |= is_version(line->text);
    const bool starts_header = has_versions ? is_version(line->text) : line->text.starts_with("Model:");
    if (starts_header && places.emplace(line->speaker, parsers.size()).second) parsers.emplace_back();
    const auto place = places.find(line->speaker);
    (place == places.end() ? parsers.back() : parsers[place->second]).read(line->text);
  }
  return parsers;
}

}  // namespace

ParsedLog parse_log(std::string_view text) {
  const size_t last_line = text.find_last_of("\r\n") + 1;
  // The last line may be cut off.
  if (!RE2::PartialMatch(text.substr(last_line), R"(\.\d\d)")) text = text.substr(0, last_line);

  // Every rank of tf_cnn_benchmarks prints the whole log. These copies are neither repeats nor parts of a sum.
  ParsedLog all;
  for (LogParser& parser : parse_by_speaker(text)) {
    ParsedLog log = parser.finish();
    std::erase_if(log.runs, [&](const RunRecord& run) {
      return std::ranges::count(all.runs, run.config, &RunRecord::config) > 0;
    });
    if (all.runs.empty() && (!log.runs.empty() || log.unfinished_runs > 0)) {
      all = std::move(log);
    } else {
      std::ranges::move(log.runs, std::back_inserter(all.runs));
    }
  }
  if (!all.runs.empty() || all.unfinished_runs == 0) return all;
  throw UserError("it is cut off, or its run failed: it has no whole 'total images/sec' line{}",
                  all.last_step > 0 ? fmt::format(", and ends at step {}", all.last_step) : "");
}

}  // namespace cnnbench
