#include "check/known_values.h"

#include <array>
#include <cmath>

#include <absl/strings/str_split.h>

namespace cnnbench {
namespace {

constexpr std::string_view kKnownValues =
#include "known_values.tsv.inc"
    ;

// The values that known_values.tsv's header defines.
std::vector<float> patterned(int64_t count, double centre, double scale) {
  std::vector<float> values(count);
  for (int64_t i = 0; i < count; ++i) {
    uint32_t h = i + count;
    h = (h ^ (h >> 16)) * 0x85EBCA6B;
    h = (h ^ (h >> 13)) * 0xC2B2AE35;
    values[i] = centre + scale * (((h ^ (h >> 16)) >> 8) / 0x1p23 - 1);
  }
  return values;
}

double norm_of(const std::vector<float>& values) {
  double squares = 0;
  for (const double value : values) squares += value * value;
  return std::sqrt(squares);
}

Plan plan_for(Backend& backend, const KnownStep::Options& options) {
  const Model& model = *options.model;
  const PlanOptions whole{&model,
                          {4, model.image_size, model.default_classes(), options.dtype},
                          {{Phase::kTraining, 4}, {Phase::kInference, 4}}};
  Plan plan = make_plan(whole, backend, {});
  if (!options.makes_rewrites && !options.takes_last_kernels) return plan;
  KernelChoices choices;
  if (options.makes_rewrites) choices = choose_every_rewrite(plan.graphs.at(Phase::kTraining), backend);
  for (const auto& [phase, each] : plan.graphs) {
    for (const Node& node : each.nodes()) {
      const OpSignature signature = signature_of(each, node);
      if (options.takes_last_kernels && !signature.is<View>())
        choices[key_of(signature)] = candidates_for(signature, backend).back().name;
    }
  }
  return make_plan(whole, backend, choices);
}

std::optional<std::string> fault_beyond(const StepValues& values, const std::string& column, double expected,
                                        double tolerance) {
  if (std::abs(values.at(column) - expected) <= tolerance) return std::nullopt;
  return fmt::format("{} is {:.7g}, not {:.7g} within {:.2g}", column, values.at(column), expected, tolerance);
}

}  // namespace

KnownStep::KnownStep(Backend& backend, const Options& options) : trainer_(backend, plan_for(backend, options)) {
  Store& store = trainer_.store();
  store.set(kLossScale, loss_scale_ = options.dtype == DType::kF16 ? 128.0F : 1.0F);
  for (const Parameter& parameter : trainer_.parameters()) {
    const int64_t count = store.map().at(parameter.name).type.elements();
    const std::vector<float> values = !parameter.is_trained() ? std::vector(count, parameter.start.mean)
                                      : parameter.name.ends_with("kernel")
                                          ? patterned(count, 0, std::sqrt(6.0 * parameter.shape.back() / count))
                                      : parameter.name.ends_with("gamma") ? patterned(count, 0.5, 0.25)
                                                                          : patterned(count, 0.25, 0.125);
    store.write(parameter.name, std::span(values));
  }
  std::vector<float> images = patterned(store.map().at(kImages).type.elements(), 0, 1);
  for (size_t i = 0; i < images.size(); ++i) {
    const size_t picture = 4 * i / images.size();
    images[i] *= 1 - 0.25F * picture;
  }
  for (const Phase phase : {Phase::kTraining, Phase::kInference})
    trainer_.feed(phase, {images, std::array{1, 3, 5, 7}});
}

StepValues KnownStep::train() {
  const double loss = trainer_.train({0}, 0).base_loss;
  const Store& store = trainer_.store();
  const auto gradient_norm = [&](const std::string& name) {
    double squares = 0;
    store.for_each_chunk(name, [&](std::span<const float> chunk) {
      for (const double value : chunk) squares += value * value;
    });
    return std::sqrt(squares) / loss_scale_;
  };
  const std::vector<float> logits = store.read_floats(kLogits);
  const int64_t classes = logits.size() / 4;
  return {{"loss", loss},
          {"logit_0_0", logits[0]},
          {"logit_1_1", logits[classes + 1]},
          {"logit_3_9", logits[3 * classes + 9]},
          {"logits_norm", norm_of(logits)},
          {"first_gradient_norm", gradient_norm(gradient_name(trainer_.parameters()[0].name))},
          {"gradient_norm", gradient_norm(kGradients)}};
}

double KnownStep::infer() {
  trainer_.infer();
  return norm_of(trainer_.store().read_floats(in_phase(Phase::kInference, kLogits)));
}

StepValues known_values(const Model& model) {
  std::vector<std::string> titles;
  for (const std::string_view line : absl::StrSplit(kKnownValues, '\n', absl::SkipEmpty())) {
    if (line.starts_with('#')) continue;
    const std::vector<std::string> cells = absl::StrSplit(line, '\t');
    if (titles.empty()) titles = cells;
    if (cells[0] != model.name || cells[1] != model.data_name) continue;
    StepValues values;
    for (size_t i = 2; i < cells.size(); ++i) values[titles[i]] = std::stod(cells[i]);
    return values;
  }
  throw std::logic_error("known_values.tsv has no row for " + model.name);
}

std::optional<std::string> fault_in(const StepValues& values, const StepValues& expected) {
  for (const auto& [column, value] : expected) {
    const double tolerance =
        column.starts_with("logit_") ? 2e-3 : (column.ends_with("gradient_norm") ? 1e-2 : 1e-4) * value;
    if (auto fault = fault_beyond(values, column, value, tolerance)) return fault;
  }
  return std::nullopt;
}

std::optional<std::string> rough_fault_in(const StepValues& values, const StepValues& expected) {
  for (const auto& [column, share] : {std::pair{"loss", 0.01}, {"logits_norm", 0.01}, {"gradient_norm", 0.03}}) {
    if (auto fault = fault_beyond(values, column, expected.at(column), share * expected.at(column))) return fault;
  }
  return std::nullopt;
}

}  // namespace cnnbench
