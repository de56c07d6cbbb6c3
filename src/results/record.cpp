#include "results/record.h"

#include <nlohmann/json.hpp>

namespace cnnbench {
namespace {

using Json = nlohmann::ordered_json;

Json json_of(const Settings& settings) {
  Json object = Json::object();
  for (const auto& [name, setting] : settings) {
    object[name] = std::visit(
        []<class T>(const T& value) -> Json {
          if constexpr (std::is_same_v<T, std::monostate>) {
            return nullptr;
          } else {
            return value;
          }
        },
        setting);
  }
  return object;
}

}  // namespace

std::string to_json(const RunRecord& record) {
  Json steps = Json::array();
  for (const StepRecord& step : record.steps) {
    steps.push_back({{"step", step.step},
                     {"seconds", step.seconds},
                     {"input_wait_seconds", step.input_wait_seconds},
                     {"loss", step.loss},
                     {"learning_rate", step.learning_rate}});
  }
  const Efficiency& efficiency = record.efficiency;
  const Json json{
      {"schema", 1},
      {"config", json_of(record.config)},
      {"system", json_of(record.system)},
      {"global_batch", record.global_batch},
      {"images_per_sec", record.images_per_sec},
      {"first_step_seconds", record.first_step_seconds},
      {"skipped_examples", record.skipped_examples},
      {"non_finite_loss", record.non_finite_loss},
      {"steps", std::move(steps)},
      {"evaluations", Json::array()},
      {"memory", {{"planned_bytes", record.planned_bytes}, {"peak_bytes", record.peak_bytes}}},
      {"efficiency",
       {{"fraction_of_peak", efficiency.fraction_of_peak ? Json(*efficiency.fraction_of_peak) : Json()},
        {"bottleneck", efficiency.bottleneck}}},
  };
  // Paths need not be UTF-8. The library writes numbers that are not finite as null.
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace cnnbench
