#include "results/benchmark_log.h"

#include <chrono>
#include <thread>

#include <fmt/chrono.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include "base/host.h"

namespace cnnbench {
namespace {

using Json = nlohmann::ordered_json;

std::string timestamp() {
  return fmt::format("{:%FT%T}Z", std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now()));
}

std::string line_of(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n"; }

Json run_parameters(const LogHeader& header) {
  Json list = Json::array();
  const auto add = [&](const char* name, const char* kind, const Json& value) {
    list.push_back({{"name", name}, {kind, value}});
  };
  add("batch_size", "long_value", header.global_batch);
  add("batch_size_per_device", "long_value", header.batch);
  add("data_format", "string_value", header.data_format);
  add("dataset", "string_value", header.dataset);
  add("devices", "string_value", header.devices);
  add("mode", "string_value", header.mode);
  add("model", "string_value", header.model);
  add("num_batches", "long_value", header.steps);
  add("num_epochs", "float_value", header.epochs);
  add("optimizer", "string_value", header.optimizer);
  add("rewrite_config", "string_value", header.rewriter_config.value_or("None"));
  add("session_config", "string_value", "");
  add("single_sess", "bool_value", header.is_single_session() ? "True" : "False");
  return list;
}

Json tensorflow_variables() {
  Json list = Json::array();
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (text.starts_with("TF_")) list.push_back({{"name", text.substr(0, equals)}, {"value", text.substr(equals + 1)}});
  }
  return list;
}

}  // namespace

BenchmarkLog::BenchmarkLog(const std::filesystem::path& folder, const LogHeader& header,
                           const std::optional<std::string>& test_id)
    : metrics_(folder / "metric.log") {
  const Json run{
      {"model_name", header.model},
      {"dataset", {{"name", header.dataset}}},
      {"test_id", test_id ? Json(*test_id) : Json()},
      {"run_date", timestamp()},
      {"machine_config",
       {{"cpu_info", {{"num_cores", std::thread::hardware_concurrency()}}},
        {"memory_available", available_memory_bytes()}}},
      {"tensorflow_version", {{"version", "cnnbench " CNNBENCH_VERSION}, {"git_hash", ""}}},
      {"tensorflow_environment_variables", tensorflow_variables()},
      {"run_parameters", run_parameters(header)},
  };
  write_file(folder / "benchmark_run.log", line_of(run));
}

void BenchmarkLog::metric(std::string_view name, double value, int64_t step) {
  metrics_.append(line_of({{"name", name},
                           {"value", value},
                           {"unit", nullptr},
                           {"global_step", step},
                           {"timestamp", timestamp()},
                           {"extras", Json::array()}}));
}

}  // namespace cnnbench
