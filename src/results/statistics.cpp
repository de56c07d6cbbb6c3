#include "results/statistics.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/lists.h"

namespace cnnbench {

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

// With t = sqrt(degrees) tan(angle), the density is a power of the angle's cosine, which is easy to integrate.
double student_quantile(double probability, int degrees) {
  constexpr int kSlices = 2000;
  constexpr double kWidth = std::numbers::pi / 2 / kSlices;
  std::vector<double> below{0};
  for (int i = 0; i < kSlices; ++i) below.push_back(below.back() + std::pow(std::cos((i + 0.5) * kWidth), degrees - 1));
  const double wanted = (2 * probability - 1) * below.back();
  const auto above = std::upper_bound(below.begin(), below.end() - 1, wanted);
  const double slices = (above - below.begin()) - (*above - wanted) / (*above - above[-1]);
  return std::sqrt(degrees) * std::tan(slices * kWidth);
}

Range interval_of_share(double share, double examples) {
  constexpr double kZ = 1.96;
  const double weight = kZ * kZ / examples, middle = (share + weight / 2) / (1 + weight);
  const double half = std::sqrt(weight * (share * (1 - share) + weight / 4)) / (1 + weight);
  return {std::max(middle - half, 0.0), middle + half};  // Rounding could take it just below 0.
}

std::optional<Range> interval_of_mean(std::span<const double> values) {
  if (values.size() < 2) return std::nullopt;
  const double reach = student_quantile(0.975, values.size() - 1) * deviation_of(values) / std::sqrt(values.size());
  return Range{mean_of(values) - reach, mean_of(values) + reach};
}

const char* SpeedUp::outcome() const {
  if (!interval) return "too few repeats";
  if (is_real()) return ratio > 1 ? "faster" : "slower";
  return interval->high > 1.5 * interval->low ? "too noisy to tell" : "within noise";
}

// Uses Welch's statistic on the logarithms, with the degrees of freedom of the smaller side. Unlike Welch's own
// estimate, this keeps the confidence level however much the sides differ in noise and size.
SpeedUp speed_up(std::span<const double> baseline, std::span<const double> other, int comparisons) {
  const auto logarithm = [](double rate) { return std::log(rate); };
  const std::vector<double> a = vector_of(baseline, logarithm), b = vector_of(other, logarithm);
  const double gain = mean_of(b) - mean_of(a);
  const int degrees = std::min(a.size(), b.size()) - 1;
  if (degrees == 0) return {std::exp(gain), std::nullopt, true};

  const double error = std::hypot(deviation_of(a) / std::sqrt(a.size()), deviation_of(b) / std::sqrt(b.size()));
  const double risk = 0.05 / comparisons;
  const double reach = error * student_quantile(1 - risk / 2, degrees);
  return {std::exp(gain), Range{std::exp(gain - reach), std::exp(gain + reach)},
          degrees == 1 || gain + error * student_quantile(1 - risk, degrees) < 0};
}

}  // namespace cnnbench
