#include <cmath>

#include "base/error.h"
#include "base/file.h"
#include "results/json.h"
#include "results/read/parsers.h"

namespace cnnbench {
namespace {

using nlohmann::json;

Efficiency efficiency_from(const json& object) {
  return {optional_number(object, "fraction_of_peak"),
          field<std::string>(object, "bottleneck"),
          field<std::map<std::string, double>>(object, "shares"),
          optional_number(object, "peak_flops"),
          optional_number(object, "peak_bandwidth"),
          field<double>(object, "winograd_share"),
          field<std::string>(object, "advice")};
}

}  // namespace

Settings settings_from(const json& object) {
  Settings settings;
  for (const auto& [name, value] : object.items()) {
    if (value.is_null()) {
      settings[name] = {};
    } else if (value.is_boolean()) {
      settings[name] = value.get<bool>();
    } else if (value.is_number_integer()) {
      settings[name] = value.get<int64_t>();
    } else if (value.is_number()) {
      settings[name] = value.get<double>();
    } else if (value.is_array() && std::ranges::all_of(value, &json::is_string)) {
      settings[name] = value.get<std::vector<std::string>>();
    } else {
      settings[name] = value.is_string() ? value.get<std::string>() : value.dump();
    }
  }
  return settings;
}

RunRecord parse_record(const json& object) {
  require_first_schema(object);
  const auto memory = field<json>(object, "memory");
  RunRecord record{.config = settings_from(field<json>(object, "config")),
                   .system = settings_from(field<json>(object, "system")),
                   .environment = settings_from(field<json>(object, "environment")),
                   .command = field<std::vector<std::string>>(object, "command"),
                   .global_batch = field<int64_t>(object, "global_batch"),
                   .images_per_sec = field<double>(object, "images_per_sec"),
                   .first_step_seconds = field<double>(object, "first_step_seconds"),
                   .skipped_examples = field<int64_t>(object, "skipped_examples"),
                   .finished = field<bool>(object, "finished", true),
                   .non_finite_loss = field<bool>(object, "non_finite_loss"),
                   .planned_bytes = field<int64_t>(memory, "planned_bytes"),
                   .peak_bytes = field<int64_t>(memory, "peak_bytes"),
                   .efficiency = efficiency_from(field<json>(object, "efficiency")),
                   .warnings = field<std::vector<std::string>>(object, "warnings"),
                   .faults = field<std::vector<std::string>>(object, "faults"),
                   .transport = field<std::string>(object, "transport"),
                   .soak = soak_from_json(field<json>(object, "soak"))};
  if (!(record.images_per_sec > 0))
    throw UserError("it has no rate above 0{}", record.finished ? "" : ", as its run did not finish");
  if (const auto latency = field<json>(object, "latency"); !latency.is_null())
    record.latency = {field<double>(latency, "median_seconds"), field<double>(latency, "p99_seconds")};
  for (const json& step : field<json>(object, "steps")) {
    record.steps.push_back({field<int64_t>(step, "step"), field<double>(step, "seconds"),
                            field<double>(step, "input_wait_seconds"), field<double>(step, "loss", NAN),
                            field<double>(step, "learning_rate"), field<double>(step, "communication_seconds")});
  }
  for (const json& bucket : field<json>(object, "gradient_buckets"))
    record.buckets.push_back({field<int64_t>(bucket, "bytes"), field<double>(bucket, "ready_at")});
  for (const json& evaluation : field<json>(object, "evaluations")) {
    record.evaluations.push_back({field<int64_t>(evaluation, "step"), field<double>(evaluation, "top_1"),
                                  field<double>(evaluation, "top_5"), field<int64_t>(evaluation, "examples")});
  }
  for (const json& op : field<json>(object, "ops")) {
    record.ops.push_back({field<std::string>(op, "layer"), field<std::string>(op, "op"),
                          field<std::string>(op, "kernel"), field<double>(op, "seconds"), field<int64_t>(op, "flops"),
                          field<int64_t>(op, "bytes")});
  }
  return record;
}

}  // namespace cnnbench
