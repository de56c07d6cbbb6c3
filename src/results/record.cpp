#include "results/record.h"

#include <cmath>

#include <absl/functional/overload.h>
#include <fmt/chrono.h>
#include <fmt/ranges.h>

#include "base/file.h"
#include "base/tensor_type.h"
#include "results/json.h"

namespace cnnbench {

void list_fields(auto&& io, MaybeConst<StepRecord> auto& step) {
  io("step", step.step);
  io("seconds", step.seconds);
  io("input_wait_seconds", step.input_wait_seconds);
  io("storage_wait_seconds", step.storage_wait_seconds);
  io("communication_seconds", step.communication_seconds);
  io("loss", step.loss, std::nan(""));
  io("learning_rate", step.learning_rate);
}

void list_fields(auto&& io, MaybeConst<Confusion> auto& confusion) { list_by_name(io, confusion); }

void list_fields(auto&& io, MaybeConst<Mistake> auto& mistake) { list_by_name(io, mistake); }

void list_fields(auto&& io, MaybeConst<EvaluationRecord> auto& evaluation) { list_by_name(io, evaluation); }

void list_fields(auto&& io, MaybeConst<BestEvaluation> auto& best) { list_by_name(io, best); }

void list_fields(auto&& io, MaybeConst<OpRecord> auto& op) { list_by_name(io, op); }

void list_fields(auto&& io, MaybeConst<BucketRecord> auto& bucket) { list_by_name(io, bucket); }

void list_fields(auto&& io, MaybeConst<Efficiency> auto& efficiency) {
  io("fraction_of_peak", efficiency.fraction_of_peak);
  io.null_if_empty("bottleneck", efficiency.bottleneck);
  io("shares", efficiency.shares);
  io("peak_flops", efficiency.peak_flops);
  io("peak_bandwidth", efficiency.peak_bandwidth);
  io("winograd_share", efficiency.winograd_share);
  io.null_if_empty("advice", efficiency.advice);
}

void list_fields(auto&& io, MaybeConst<Latency> auto& latency) { list_by_name(io, latency); }

void list_fields(auto&& io, MaybeConst<RankRecord> auto& rank) {
  io.derived("rank", nullptr);  // write_record() fills in the number.
  io("host", rank.host);
  io("device", rank.device);
  io("cores", rank.cores);
  io("steps", rank.steps);
  io("compute_seconds", rank.compute_seconds);
  io("input_wait_seconds", rank.input_seconds);
  io("communication_seconds", rank.communication_seconds);
}

void list_fields(auto&& io, MaybeConst<RunRecord> auto& record) {
  const std::optional<Straggler> straggler = find_straggler(record.ranks);
  io.derived("schema", 1);
  io("config", record.config);
  io("system", record.system);
  io("environment", record.environment);
  io("command", record.command);
  io.null_if_empty("started", record.started);
  io("global_batch", record.global_batch);
  io("images_per_sec", record.images_per_sec);
  io("first_step_seconds", record.first_step_seconds);
  io("skipped_examples", record.skipped_examples);
  io("finished", record.finished, true);
  io("non_finite_loss", record.non_finite_loss);
  if constexpr (kIsReader<decltype(io)>) {
    io("steps", record.steps);
  } else {
    io.derived("steps", Json::array());  // write_record() streams the steps into this list.
  }
  io("evaluations", record.evaluations);
  io("class_names", record.class_names);
  io("mistakes", record.mistakes);
  io("best", record.best);
  io("seconds_to_accuracy", record.seconds_to_accuracy);
  io.group("memory", [&](auto&& memory) {
    memory("planned_bytes", record.planned_bytes);
    memory("peak_bytes", record.peak_bytes);
  });
  io("efficiency", record.efficiency);
  io("latency", record.latency);
  io("warnings", record.warnings);
  io("faults", record.faults);
  io("ranks", record.ranks);
  io.derived("straggler", straggler ? Json(straggler->rank) : Json());
  io.null_if_empty("transport", record.transport);
  io("soak", record.soak);
  io("gradient_buckets", record.buckets);
  io("ops", record.ops);
}

Json JsonWriter::write(const Settings& settings) {
  const absl::Overload json_of{[](std::monostate) { return Json(); }, [](const auto& value) { return Json(value); }};
  Json object = Json::object();
  for (const auto& [name, setting] : settings) object[name] = std::visit(json_of, setting);
  return object;
}

void JsonReader::read(const nlohmann::json& json, Settings& settings) {
  for (const auto& [name, value] : json.items()) {
    if (value.is_null()) {
      settings[name] = {};
    } else if (value.is_boolean()) {
      settings[name] = value.get<bool>();
    } else if (value.is_number_integer()) {
      settings[name] = value.get<int64_t>();
    } else if (value.is_number()) {
      settings[name] = value.get<double>();
    } else if (value.is_array() && std::ranges::all_of(value, &nlohmann::json::is_string)) {
      settings[name] = value.get<std::vector<std::string>>();
    } else {
      settings[name] = value.is_string() ? value.get<std::string>() : value.dump();
    }
  }
}

namespace {

constexpr int kMostSoakSteps = 500;

void write_steps(AtomicFile& file, const RunRecord& record) {
  const size_t stride = record.soak ? std::max<size_t>(divide_up(record.steps.size(), kMostSoakSteps), 1) : 1;
  std::string text;
  for (size_t i = (record.steps.size() + stride - 1) % stride; i < record.steps.size(); i += stride) {
    text += "\n  " + JsonWriter::write(record.steps[i]).dump() + (i + stride < record.steps.size() ? "," : "\n ");
    if (text.size() > 1 << 16) file.write(std::exchange(text, ""));
  }
  file.write(text);
}

}  // namespace

std::string setting_text(const Setting& setting) {
  const absl::Overload text_of{
      [](std::monostate) { return std::string(); },
      [](const std::vector<std::string>& list) { return fmt::to_string(fmt::join(list, ",")); },
      [](const auto& value) { return fmt::to_string(value); }};
  return std::visit(text_of, setting);
}

const EvaluationRecord& RunRecord::main_evaluation() const {
  const auto kept = std::ranges::find(evaluations, best && best->is_kept ? best->step : -1, &EvaluationRecord::step);
  return kept == evaluations.end() ? evaluations.back() : *kept;
}

std::string class_title(const std::vector<std::string>& class_names, int64_t label) {
  const bool has_name = label >= 0 && label < std::ssize(class_names) && !class_names[label].empty();
  return has_name ? class_names[label] : std::to_string(label);
}

void write_record(const std::filesystem::path& path, const RunRecord& record) {
  Json json = JsonWriter::write(record);
  for (int number = 0; Json& rank : json["ranks"]) rank["rank"] = number++;
  constexpr std::string_view kStartOfSteps = "\n \"steps\": [";
  const std::string text = pretty_text(json);
  const size_t middle = text.find(kStartOfSteps) + kStartOfSteps.size();
  AtomicFile file(path);
  file.write(text.substr(0, middle));
  write_steps(file, record);
  file.write(text.substr(middle));
  file.commit();
}

std::string time_in_utc() {
  return fmt::format("{:%FT%TZ}", std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()));
}

RunRecord record_from_json(const nlohmann::json& object) {
  RunRecord record;
  JsonReader::read(object, record);
  return record;
}

std::string to_json(const Settings& settings) { return pretty_text(JsonWriter::write(settings)); }
void to_json(nlohmann::json& json, const RankRecord& rank) { json = JsonWriter::write(rank); }
void from_json(const nlohmann::json& json, RankRecord& rank) { JsonReader::read(json, rank); }

}  // namespace cnnbench
