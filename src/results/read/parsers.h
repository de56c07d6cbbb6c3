#pragma once

#include "base/file.h"
#include "base/json.h"
#include "results/json.h"
#include "results/read/setup.h"

// One for each kind of input. A UserError's message is the cause, to follow the file's name.
namespace cnnbench {

// Gives what `parse` makes of one of our own files, and names the file in any error.
template <class Parse>
auto read_json_file(const std::filesystem::path& path, Parse parse) {
  const std::string text = read_text_file(path);
  try {
    const nlohmann::json object = parse_json(text);
    require_first_schema(object);
    return parse(object);
  } catch (const UserError& error) {
    throw UserError("cannot use {}: {}.", path.string(), error.what());
  }
}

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
