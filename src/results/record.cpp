#include "results/record.h"

#include <fmt/ranges.h>

#include "base/file.h"
#include "base/tensor_type.h"
#include "results/json.h"

namespace cnnbench {
namespace {

constexpr int kMostSoakSteps = 500;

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

Json json_of(const Efficiency& efficiency) {
  return {{"fraction_of_peak", or_null(efficiency.fraction_of_peak)},
          {"bottleneck", or_null(efficiency.bottleneck)},
          {"shares", efficiency.shares},
          {"peak_flops", or_null(efficiency.peak_flops)},
          {"peak_bandwidth", or_null(efficiency.peak_bandwidth)},
          {"winograd_share", efficiency.winograd_share},
          {"advice", or_null(efficiency.advice)}};
}

Json json_of(const std::optional<Latency>& latency) {
  return latency ? Json{{"median_seconds", latency->median_seconds}, {"p99_seconds", latency->p99_seconds}} : Json();
}

void write_steps(AtomicFile& file, const RunRecord& record) {
  const size_t stride = record.soak ? std::max<size_t>(divide_up(record.steps.size(), kMostSoakSteps), 1) : 1;
  std::string text;
  for (size_t i = (record.steps.size() + stride - 1) % stride; i < record.steps.size(); i += stride) {
    const StepRecord& step = record.steps[i];
    const Json object{{"step", step.step},
                      {"seconds", step.seconds},
                      {"input_wait_seconds", step.input_wait_seconds},
                      {"storage_wait_seconds", step.storage_wait_seconds},
                      {"communication_seconds", step.communication_seconds},
                      {"loss", step.loss},
                      {"learning_rate", step.learning_rate}};
    text += "\n  " + object.dump() + (i + stride < record.steps.size() ? "," : "\n ");
    if (text.size() > 1 << 16) file.write(std::exchange(text, ""));
  }
  file.write(text);
}

}  // namespace

std::string setting_text(const Setting& setting) {
  return std::visit(
      []<class T>(const T& value) -> std::string {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return "";
        } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
          return fmt::to_string(fmt::join(value, ","));
        } else {
          return fmt::to_string(value);
        }
      },
      setting);
}

void write_record(const std::filesystem::path& path, const RunRecord& record) {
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
  Json ops = Json::array();
  for (const auto& [layer, op, kernel, seconds, flops, bytes] : record.ops) {
    ops.push_back(
        {{"layer", layer}, {"op", op}, {"kernel", kernel}, {"seconds", seconds}, {"flops", flops}, {"bytes", bytes}});
  }
  Json buckets = Json::array();
  for (const auto& [bytes, ready_at] : record.buckets) buckets.push_back({{"bytes", bytes}, {"ready_at", ready_at}});
  const std::optional<Straggler> straggler = find_straggler(record.ranks);
  const Json json{
      {"schema", 1},
      {"config", json_of(record.config)},
      {"system", json_of(record.system)},
      {"environment", json_of(record.environment)},
      {"command", record.command},
      {"global_batch", record.global_batch},
      {"images_per_sec", record.images_per_sec},
      {"first_step_seconds", record.first_step_seconds},
      {"skipped_examples", record.skipped_examples},
      {"finished", record.finished},
      {"non_finite_loss", record.non_finite_loss},
      {"steps", Json::array()},
      {"evaluations", std::move(evaluations)},
      {"seconds_to_accuracy", or_null(record.seconds_to_accuracy)},
      {"memory", {{"planned_bytes", record.planned_bytes}, {"peak_bytes", record.peak_bytes}}},
      {"efficiency", json_of(record.efficiency)},
      {"latency", json_of(record.latency)},
      {"warnings", record.warnings},
      {"faults", record.faults},
      {"ranks", std::move(ranks)},
      {"straggler", straggler ? Json(straggler->rank) : Json()},
      {"transport", or_null(record.transport)},
      {"soak", soak_to_json(record.soak)},
      {"gradient_buckets", std::move(buckets)},
      {"ops", std::move(ops)},
  };
  constexpr std::string_view kStartOfSteps = "\n \"steps\": [";
  const std::string text = pretty_text(json);
  const size_t middle = text.find(kStartOfSteps) + kStartOfSteps.size();
  AtomicFile file(path);
  file.write(text.substr(0, middle));
  write_steps(file, record);
  file.write(text.substr(middle));
  file.commit();
}

std::string to_json(const Settings& settings) { return pretty_text(json_of(settings)); }

}  // namespace cnnbench
