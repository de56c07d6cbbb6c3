#pragma once

// Declares one parser for each kind of input. The message of a UserError gives only the cause, and the caller adds the
// file's name.

#include "base/file.h"
#include "base/json.h"
#include "report/read/setup.h"
#include "results/json.h"

namespace cnnbench {

// Applies `parse` to one of our own JSON files, and names the file in any error.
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

inline RunRecord parse_record(const nlohmann::json& object) {
  require_first_schema(object);
  RunRecord record = record_from_json(object);
  if (!(record.images_per_sec > 0))
    throw UserError("it has no rate above 0{}", record.finished ? "" : ", as its run did not finish");
  return record;
}

// Parses a trace from cnnbench, TensorFlow or PyTorch.
Setup parse_trace(const nlohmann::json& json);

struct ParsedLog {
  Framework framework = Framework::kTensorFlow;
  std::vector<RunRecord> runs;  // Empty if the text is not a log.
  int unfinished_runs = 0;
  int64_t last_step = 0;
};
// Parses a log from tf_cnn_benchmarks or cnnbench. It may hold one run or several in a row, from one rank or many,
// among any other lines.
ParsedLog parse_log(std::string_view text);

}  // namespace cnnbench
