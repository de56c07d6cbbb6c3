#include "quantizer/calibration.h"

#include <algorithm>
#include <cmath>

#include "base/lists.h"
#include "base/parallel.h"
#include "base/progress.h"
#include "results/statistics.h"

namespace cnnbench {

void TensorStatistics::add_picture(std::span<const float> values, int64_t channels) {
  std::vector<float> sums(channels), least(channels), most(channels);
  for (const float* row = values.data(); row < values.data() + values.size(); row += channels, ++rows_) {
    for (int64_t c = 0; c < channels; ++c) {
      sums[c] += row[c];
      least[c] = std::min(least[c], row[c]);
      most[c] = std::max(most[c], row[c]);
    }
  }
  sums_.resize(channels), least_in_channel_.resize(channels), most_in_channel_.resize(channels);
  for (int64_t c = 0; c < channels; ++c) {
    sums_[c] += sums[c];
    least_in_channel_[c] = std::min(least_in_channel_[c], least[c]);
    most_in_channel_[c] = std::max(most_in_channel_[c], most[c]);
  }
  least_in_picture_.push_back(std::ranges::min(least));
  most_in_picture_.push_back(std::ranges::max(most));
}

bool TensorStatistics::is_finite() const {
  return std::ranges::all_of(sums_, [](double sum) { return std::isfinite(sum); });
}

// A tensor's extremes are a few elements of a few pictures, and cutting those off makes the steps finer for all others.
// A channel keeps its whole range, as it may respond to only a few pictures. It also gets a least range, for pictures
// that were not seen.
LevelValues TensorStatistics::levels(bool per_channel) const {
  constexpr double kLeastShare = 1.0 / 64, kLeastRange = 1e-18;
  const double in_range =
      most_in_picture_.size() < 20 ? 1 : 0.75;  // Among few pictures, no extreme is known to be rare.
  const double low = quantile(least_in_picture_, 1 - in_range), high = quantile(most_in_picture_, in_range);
  LevelValues levels;
  const auto add = [&](double least, double most) {
    const float scale = std::max(most - least, kLeastRange) / 255;
    levels.scales.push_back(scale);
    levels.zeros.push_back(std::round(-least / scale));
  };
  if (!per_channel) add(low, high);
  for (size_t c = 0; c < sums_.size() && per_channel; ++c)
    add(std::min<double>(least_in_channel_[c], kLeastShare * low),
        std::max<double>(most_in_channel_[c], kLeastShare * high));
  return levels;
}

Calibration calibrate(Network network, const std::set<Value>& watched, std::span<const float> pictures,
                      Backend& backend) {
  Graph& graph = network.graph;
  const int64_t batch_size = graph.type(network.images).elements();
  const Values values(watched.begin(), watched.end());
  const Types types = graph.types(values);
  const auto name_of = [](Value value) { return fmt::format("calibration/{}", value.id); };
  for (const Value value : values) graph.store(graph.apply("calibration", Cast{DType::kF32}, {value}), name_of(value));
  Inference inference(std::move(network), backend);

  Calibration calibration;
  for (const Value value : values) calibration[value];
  Progress progress("Calibrating", std::ssize(pictures) / batch_size);
  for (int64_t first = 0; first < std::ssize(pictures); first += batch_size) {
    inference.run(pictures.subspan(first, batch_size));
    parallel_for_each(std::ssize(values), [&](int64_t i, int) {
      const std::span<const float> all = inference.view(name_of(values[i]));
      const int64_t rows = std::max<int64_t>(types[i].rows() / inference.batch(), 1), size = rows * types[i].channels();
      for (int64_t start = 0; start + size <= std::ssize(all); start += size)
        calibration.at(values[i]).add_picture(all.subspan(start, size), types[i].channels());
    });
    progress.show(first / batch_size + 1);
  }
  if (!std::ranges::all_of(calibration | std::views::values, &TensorStatistics::is_finite))
    throw UserError("the model's activations are not finite in fp32, so it cannot be quantized.");
  return calibration;
}

}  // namespace cnnbench
