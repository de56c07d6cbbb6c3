#pragma once

// Computes confidence intervals and speed-ups, where each observation is a whole run. The steps of one run share its
// memory placement, clock speed and neighbours, so they do not show how much the next run will differ.

#include <optional>
#include <span>
#include <vector>

namespace cnnbench {

// Interpolates between the two nearest values. `values` must not be empty, here and below.
double quantile(std::vector<double> values, double share);
double mean_of(std::span<const double> values);
// Returns the sample standard deviation, or 0 for one value.
double deviation_of(std::span<const double> values);

// Keeps the first, the third and so on.
template <class T>
void keep_every_second(std::vector<T>& items) {
  for (size_t i = 0; i < items.size(); i += 2) items[i / 2] = items[i];
  items.resize((items.size() + 1) / 2);
}

// Returns the quantile of Student's t distribution.
double student_quantile(double probability, double degrees);

struct Range {
  double low;
  double high;
};

// Returns the 95% confidence interval, or nothing for one value.
std::optional<Range> interval_of_mean(std::span<const double> values);

// Wilson's 95% interval, which also holds for few examples and for shares near 0 or 1.
Range interval_of_share(double share, double examples);

// Estimates the logarithm of one rate over another.
struct Gain {
  double mean;
  double error;    // The standard error of `mean`.
  double degrees;  // The degrees of freedom of `error`. With 0, there are too few runs to know the error.
  int repeats;     // The runs of the side that has fewer.
  bool is_paired;
};

// Both take the rates of each side's runs. The second is for sides that took turns, and gets one rate of each side for
// each round. What slowed a whole round then cancels out.
Gain gain_of(std::span<const double> baseline, std::span<const double> other);
Gain gain_by_round(std::span<const double> baseline, std::span<const double> other);
// Returns the mean of independent gains.
Gain pooled(std::span<const Gain> gains);

struct SpeedUp {
  // Among `comparisons` comparisons of identical set-ups, the chance of any false positive is at most 5%.
  explicit SpeedUp(const Gain& estimate, size_t comparisons = 1);

  bool is_real() const { return interval && (interval->low > 1 || interval->high < 1); }
  // "faster", "slower", "within noise", "too noisy to tell" or "too few repeats".
  const char* outcome() const;
  // Noise excuses only a near miss. Otherwise a set-up that became erratic would pass.
  bool fails_below(double limit) const {
    return ratio < limit && (is_loss_beyond_noise || limit > 1 || ratio < 0.9 * limit);
  }
  // Returns the repeats that would probably show the observed difference, or one of 2% if that is larger. Returns
  // nothing if more repeats are not needed, or if the noise is not known.
  std::optional<int> repeats_to_settle() const;

  Gain gain;
  double risk;                    // The chance that the interval misses the true ratio.
  double ratio;                   // The ratio of the geometric means.
  std::optional<Range> interval;  // Empty unless each side has at least two runs.
  // True if a one-sided test finds a loss larger than the noise, or if there are too few runs to tell.
  bool is_loss_beyond_noise = true;
};

}  // namespace cnnbench
