#pragma once

#include <nlohmann/json.hpp>

#include "results/read/setup.h"

// One for each kind of input. A UserError's message is the cause, to follow the file's name.
namespace cnnbench {

// Within the limit on nesting.
nlohmann::json parse_json(std::string_view text);

Settings settings_from(const nlohmann::json& object);
RunRecord parse_record(const nlohmann::json& json);

// Of cnnbench, TensorFlow or PyTorch.
Setup parse_trace(const nlohmann::json& json);

struct ParsedLog {
  Framework framework = Framework::kTensorFlow;
  std::vector<RunRecord> runs;  // None if the text is no log.
  int unfinished_runs = 0;
  int64_t last_step = 0;
};
// Of tf_cnn_benchmarks or cnnbench: one run or several in a row, from one rank or many, among any other lines.
ParsedLog parse_log(std::string_view text);

}  // namespace cnnbench
