#include "results/record.h"

#include <nlohmann/json.hpp>

namespace cnnbench {
namespace {

using Json = nlohmann::ordered_json;

// Paths need not be UTF-8. The library writes numbers that are not finite as null.
std::string text_of(const Json& json) { return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n"; }

Json or_null(const std::optional<double>& number) { return number ? Json(*number) : Json(); }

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
                     {"storage_wait_seconds", step.storage_wait_seconds},
                     {"communication_seconds", step.communication_seconds},
                     {"loss", step.loss},
                     {"learning_rate", step.learning_rate}});
  }
  Json evaluations = Json::array();
  for (const auto& [step, top_1, top_5, examples] : record.evaluations) {
    evaluations.push_back({{"step", step}, {"top_1", top_1}, {"top_5", top_5}, {"examples", examples}});
  }
  Json ranks = Json::array();
  for (const RankRecord& rank : record.ranks) {
    ranks.push_back({{"rank", ranks.size()},
                     {"host", rank.host},
                     {"device", rank.device},
                     {"cores", rank.cores},
                     {"steps", rank.steps},
                     {"compute_seconds", rank.compute_seconds},
                     {"input_wait_seconds", rank.input_seconds},
                     {"communication_seconds", rank.communication_seconds}});
  }
  const std::optional<Straggler> straggler = find_straggler(record.ranks);
  const Efficiency& efficiency = record.efficiency;
  const Json json{
      {"schema", 1},
      {"config", json_of(record.config)},
      {"system", json_of(record.system)},
      {"global_batch", record.global_batch},
      {"images_per_sec", record.images_per_sec},
      {"first_step_seconds", record.first_step_seconds},
      {"skipped_examples", record.skipped_examples},
      {"finished", record.finished},
      {"non_finite_loss", record.non_finite_loss},
      {"steps", std::move(steps)},
      {"evaluations", std::move(evaluations)},
      {"seconds_to_accuracy", or_null(record.seconds_to_accuracy)},
      {"memory", {{"planned_bytes", record.planned_bytes}, {"peak_bytes", record.peak_bytes}}},
      {"efficiency",
       {{"fraction_of_peak", or_null(efficiency.fraction_of_peak)},
        {"bottleneck", efficiency.bottleneck.empty() ? Json() : Json(efficiency.bottleneck)}}},
      {"ranks", std::move(ranks)},
      {"straggler", straggler ? Json(straggler->rank) : Json()},
      {"transport", record.transport.empty() ? Json() : Json(record.transport)},
  };
  return text_of(json);
}

std::string to_json(const Settings& settings) { return text_of(json_of(settings)); }

}  // namespace cnnbench
