#include "results/predictions.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <absl/strings/ascii.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "results/record.h"

namespace cnnbench {
namespace {

struct RankedClass {
  std::string name;
  double probability;
};

// A prediction with its classes named. It has either classes or a fault.
struct NamedPrediction {
  std::string_view path;
  std::optional<std::string> label;
  std::vector<RankedClass> classes;
  std::string_view fault;
};

std::vector<RankedClass> best_classes(const PredictionFormat& format, std::span<const float> logits) {
  std::vector<size_t> outputs(logits.size());
  std::iota(outputs.begin(), outputs.end(), 0);
  std::ranges::partial_sort(outputs, outputs.begin() + format.top, {},
                            [&](size_t output) { return std::pair(-logits[output], output); });
  const double largest = logits[outputs[0]], first = probability_of(logits, outputs[0]);
  std::vector<RankedClass> best(format.top);
  for (size_t i = 0; i < best.size(); ++i)
    best[i] = {class_title(format.class_names, outputs[i]), first * std::exp(logits[outputs[i]] - largest)};
  return best;
}

std::string as_text(const NamedPrediction& named) {
  std::string line = fmt::format("{}:", named.path);
  if (!named.fault.empty()) line += fmt::format(" not classified, as {}", named.fault);
  for (const char* separator = ""; const auto& [name, probability] : named.classes)
    line += fmt::format("{} {} {:.1f}%", std::exchange(separator, ","), name, 100 * probability);
  return printable(line);
}

std::string as_csv(const NamedPrediction& named, const PredictionFormat& format) {
  std::string line = csv_cell(std::string(named.path));
  if (format.has_labels) line += "," + csv_cell(named.label.value_or(""));
  for (const auto& [name, probability] : named.classes) line += fmt::format(",{},{:.6f}", csv_cell(name), probability);
  line.append(2 * (format.top - named.classes.size()), ',');
  return line + "," + csv_cell(std::string(named.fault));
}

std::string as_json_line(const NamedPrediction& named) {
  nlohmann::ordered_json line{{"path", named.path}};
  if (named.label) line["label"] = *named.label;
  if (!named.fault.empty()) line["error"] = named.fault;
  for (const auto& [name, probability] : named.classes) {
    const nlohmann::ordered_json one{{"class", name}, {"probability", std::round(probability * 1e6) / 1e6}};
    if (!line.contains("top")) line.update(one);
    line["top"].push_back(one);
  }
  return line.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

double probability_of(std::span<const float> logits, size_t output) {
  double total = 0;
  for (const double logit : logits) total += std::exp(logit - logits[output]);
  return 1 / total;
}

PredictionFormat::Kind PredictionFormat::kind_of(const std::filesystem::path& file) {
  const std::string suffix = absl::AsciiStrToLower(file.extension().native());
  if (file.empty()) return Kind::kText;
  if (suffix == ".csv") return Kind::kCsv;
  if (suffix == ".jsonl") return Kind::kJsonLines;
  throw UserError("--out={} must end in .csv or .jsonl.", file.string());
}

std::string PredictionFormat::titles() const {
  if (kind != Kind::kCsv) return "";
  std::string line = has_labels ? "path,label,class,probability" : "path,class,probability";
  for (int64_t place = 2; place <= top; ++place) line += fmt::format(",class_{0},probability_{0}", place);
  return line + ",error\n";
}

std::string PredictionFormat::line(const Prediction& prediction) const {
  NamedPrediction named{.path = prediction.path, .fault = prediction.fault};
  if (has_labels && prediction.label) named.label = class_title(class_names, *prediction.label);
  const auto is_finite = [](float logit) { return std::isfinite(logit); };
  if (named.fault.empty() && !std::ranges::all_of(prediction.logits, is_finite))
    named.fault = "the model's outputs for it are not finite";
  if (named.fault.empty()) named.classes = best_classes(*this, prediction.logits);
  return (kind == Kind::kText  ? as_text(named)
          : kind == Kind::kCsv ? as_csv(named, *this)
                               : as_json_line(named)) +
         "\n";
}

}  // namespace cnnbench
