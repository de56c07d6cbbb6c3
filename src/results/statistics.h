#pragma once

#include <optional>
#include <span>
#include <vector>

// A sample here is a whole run. The steps of one run share its memory placement, clock and neighbours, so they say
// nothing of how far the next run will lie.
namespace cnnbench {

// Between the two nearest values. `values` must not be empty, here and below.
double quantile(std::vector<double> values, double share);
double mean_of(std::span<const double> values);
// Of a sample. 0 for one value.
double deviation_of(std::span<const double> values);

// Keeps the first, the third and so on.
template <class T>
void keep_every_second(std::vector<T>& items) {
  for (size_t i = 0; i < items.size(); i += 2) items[i / 2] = items[i];
  items.resize((items.size() + 1) / 2);
}

// The t below which Student's distribution has this probability, which is at least a half.
double student_quantile(double probability, int degrees);

struct Range {
  double low;
  double high;
};

// At 95%. Nothing for one value.
std::optional<Range> interval_of_mean(std::span<const double> values);

struct SpeedUp {
  double ratio;                   // Of the geometric means.
  std::optional<Range> interval;  // Nothing unless each side has two runs.
  // Whether a loss is more than noise explains, by a one-sided test. True if there are too few runs to tell.
  bool is_loss_beyond_noise;

  bool is_real() const { return interval && (interval->low > 1 || interval->high < 1); }
  // "faster", "slower", "within noise", "too noisy to tell" or "too few repeats".
  const char* outcome() const;
  // Noise excuses only a near miss, or a set-up that turned erratic would pass.
  bool fails_below(double limit) const {
    return ratio < limit && (is_loss_beyond_noise || limit > 1 || ratio < 0.9 * limit);
  }
};

// From the rates of each side's runs. Of so many `comparisons` between equal set-ups, one or more come out as real at
// most 5% of the time.
SpeedUp speed_up(std::span<const double> baseline, std::span<const double> other, int comparisons = 1);

}  // namespace cnnbench
