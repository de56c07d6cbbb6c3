#include "results/statistics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <boost/math/distributions/students_t.hpp>

#include "base/lists.h"

namespace cnnbench {
namespace {

std::vector<double> logarithms_of(std::span<const double> values) {
  return vector_of(values, [](double value) { return std::log(value); });
}

double error_of_mean(std::span<const double> values) { return deviation_of(values) / std::sqrt(values.size()); }

}  // namespace

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  const double place = share * (values.size() - 1);
  return std::lerp(values[std::floor(place)], values[std::ceil(place)], place - std::floor(place));
}

double mean_of(std::span<const double> values) { return std::reduce(values.begin(), values.end()) / values.size(); }

double deviation_of(std::span<const double> values) {
  const double mean = mean_of(values);
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return std::sqrt(squares / std::max<size_t>(values.size() - 1, 1));
}

double student_quantile(double probability, double degrees) {
  return boost::math::quantile(boost::math::students_t(degrees), probability);
}

Range interval_of_share(double share, double examples) {
  constexpr double kZ = 1.96;
  const double weight = kZ * kZ / examples, middle = (share + weight / 2) / (1 + weight);
  const double half = std::sqrt(weight * (share * (1 - share) + weight / 4)) / (1 + weight);
  return {std::max(middle - half, 0.0), middle + half};  // Rounding could take it just below 0.
}

std::optional<Range> interval_of_mean(std::span<const double> values) {
  if (values.size() < 2) return std::nullopt;
  const double reach = student_quantile(0.975, values.size() - 1) * error_of_mean(values);
  return Range{mean_of(values) - reach, mean_of(values) + reach};
}

// Uses Welch's statistic on the logarithms, with the degrees of freedom of the smaller side. Unlike Welch's own
// estimate, this keeps the confidence level however much the sides differ in noise and size.
Gain gain_of(std::span<const double> baseline, std::span<const double> other) {
  const std::vector<double> a = logarithms_of(baseline), b = logarithms_of(other);
  const int repeats = std::min(a.size(), b.size());
  return {mean_of(b) - mean_of(a), std::hypot(error_of_mean(a), error_of_mean(b)), repeats - 1.0, repeats, false};
}

Gain gain_by_round(std::span<const double> baseline, std::span<const double> other) {
  std::vector<double> gains = logarithms_of(other);
  for (size_t i = 0; i < gains.size(); ++i) gains[i] -= std::log(baseline[i]);
  return {mean_of(gains), error_of_mean(gains), gains.size() - 1.0, static_cast<int>(gains.size()), true};
}

// Satterthwaite's rule gives the degrees of freedom, so one noisy set-up cannot borrow certainty from calm ones.
Gain pooled(std::span<const Gain> gains) {
  double variance = 0, weighted_squares = 0;
  for (const Gain& gain : gains) {
    variance += std::pow(gain.error, 2);
    weighted_squares += std::pow(gain.error, 4) / std::max(gain.degrees, 1.0);
  }
  const double fewest = std::ranges::min(gains, {}, &Gain::degrees).degrees;
  return {
      .mean = mean_of(vector_of(gains, &Gain::mean)),
      .error = std::sqrt(variance) / gains.size(),
      .degrees = fewest > 0 && weighted_squares > 0 ? std::max(variance * variance / weighted_squares, fewest) : fewest,
      .repeats = std::ranges::min(gains, {}, &Gain::repeats).repeats,
      .is_paired = std::ranges::all_of(gains, &Gain::is_paired)};
}

// The paired test is exact only for normal noise. It takes a risk of 4%, to stay under 5% with other noise.
SpeedUp::SpeedUp(const Gain& estimate, size_t comparisons)
    : gain(estimate), risk((gain.is_paired ? 0.04 : 0.05) / comparisons), ratio(std::exp(gain.mean)) {
  if (gain.degrees < 1) return;
  const double reach = gain.error * student_quantile(1 - risk / 2, gain.degrees);
  interval = Range{std::exp(gain.mean - reach), std::exp(gain.mean + reach)};
  is_loss_beyond_noise = gain.repeats < 3 || gain.mean + gain.error * student_quantile(1 - risk, gain.degrees) < 0;
}

const char* SpeedUp::outcome() const {
  if (!interval) return "too few repeats";
  if (is_real()) return ratio > 1 ? "faster" : "slower";
  return interval->high > 1.5 * interval->low ? "too noisy to tell" : "within noise";
}

std::optional<int> SpeedUp::repeats_to_settle() const {
  constexpr double kLeastGain = 0.02, kChance = 0.8;
  constexpr int kMostRepeats = 1000;
  if (!interval || is_real() || std::log(interval->high / interval->low) < 2 * kLeastGain) return std::nullopt;
  int repeats = gain.repeats + 1;
  for (; repeats < kMostRepeats; repeats += 1 + repeats / 10) {
    const double degrees = gain.degrees * (repeats - 1) / (gain.repeats - 1);
    const double errors = student_quantile(1 - risk / 2, degrees) + student_quantile(kChance, degrees);
    if (errors * gain.error * std::sqrt(1.0 * gain.repeats / repeats) < std::max(std::abs(gain.mean), kLeastGain))
      break;
  }
  return std::min(repeats, kMostRepeats);
}

}  // namespace cnnbench
