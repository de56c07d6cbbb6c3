#include <algorithm>
#include <vector>

#include "data/input.h"

namespace cnnbench {
namespace {

class SyntheticInput : public Input {
 public:
  SyntheticInput(const SyntheticOptions& options, Random random)
      : options_(options), random_(random), position_(options.first_position), labels_(options.batch) {}

  Batch next() override {
    const int64_t before = batches_++;
    const bool is_first = before < options_.parts;
    images_ = std::vector<float>(is_first ? options_.batch * options_.image_size * options_.image_size * 3 : 0);
    const int64_t place = before * options_.share.count + options_.share.index;
    if (is_first) fill_truncated_normal(images_, random_ / "images", 127, 60, place * images_.size());
    // tf_cnn_benchmarks never draws the last class.
    const int64_t classes = std::max<int64_t>(options_.classes - 1, 1);
    const Random labels = random_ / "labels";
    int64_t position = position_ + options_.share.index * options_.batch;
    for (int32_t& label : labels_) label = (labels / position++).below(classes);
    position_ += options_.share.count * options_.batch;
    return {images_, labels_};
  }

 private:
  SyntheticOptions options_;
  Random random_;
  int64_t position_;
  int64_t batches_ = 0;
  std::vector<float> images_;
  std::vector<int32_t> labels_;
};

}  // namespace

std::unique_ptr<Input> make_synthetic_input(const SyntheticOptions& options, Random random) {
  return std::make_unique<SyntheticInput>(options, random);
}

}  // namespace cnnbench
