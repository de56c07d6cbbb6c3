#pragma once

// Turns stored pictures into a model's input.

#include <optional>
#include <span>

#include "data/base/source.h"
#include "data/colour.h"
#include "data/crop.h"
#include "data/resize.h"

namespace cnnbench {

inline constexpr Normalization kToUnitRange{{127.5F, 127.5F, 127.5F}, {127.5F, 127.5F, 127.5F}};
inline constexpr Normalization kSubtractMeans{{123.68F, 116.78F, 103.94F}, {1, 1, 1}};
inline constexpr Normalization kTorchvisionNormalization{{123.675F, 116.28F, 103.53F}, {58.395F, 57.12F, 57.375F}};

// Selects whose crops and sizes to reproduce. docs/data.md describes each.
enum class Pipeline { kImageNet, kOfficialModels, kTorchvision, kCifar, kFlowers };

struct Preprocessing {
  Pipeline pipeline = Pipeline::kImageNet;
  int64_t image_size = 224;
  bool use_boxes = true;
  std::optional<ResizeMethod> resize = ResizeMethod::kBilinear;  // If empty, TensorFlow's methods are used in turn.
  bool distortions = false;
  Chroma chroma = Chroma::kYiq;
  Normalization normalization = kToUnitRange;
  // These two adjust the resize before the centre crop, as timm's crop_pct and crop_mode do.
  std::optional<double> crop_fraction;  // The crop's share of the resized side. If unset, it is 224/256.
  bool squashes = false;                // Both sides get the same length, whatever the picture's shape.

  std::optional<AreaRange> crop_area;  // If set, training takes torchvision's random crop in every pipeline.
  bool trivial_augment = false;

  Appearance appearance;

  int64_t values_per_image() const { return image_size * image_size * 3; }
  // Returns the size to which evaluation resizes a picture before the centre crop.
  Size evaluation_size(Size picture) const;
};

// Works as decode_picture does, for an example from any source.
Picture decode_example(const Example& example, ChooseCrop choose_crop, std::vector<uint8_t>& buffer,
                       const Appearance& appearance, Dct dct = Dct::kExact);

// A Preprocessor keeps its buffers between pictures, so give each thread its own. `position` is the example's place in
// the stream, which drives the choices that alternate in tf_cnn_benchmarks. The methods throw BadPicture.
class Preprocessor {
 public:
  explicit Preprocessor(const Preprocessing& settings) : settings_(settings) {}

  void for_training(const Example& example, int64_t position, Random random, std::span<float> image);
  void for_evaluation(const Example& example, int64_t position, std::span<float> image);
  // Describes the picture that was decoded last.
  Traits traits() const { return traits_; }

 private:
  Pixels decode(const Example& example, ChooseCrop choose_crop);
  ResizeMethod method_at(int64_t position) const;
  // Crops a square from the picture at its evaluation size: the centre, or with `random` any square.
  void take_square(const Example& example, int64_t position, Random* random, const Normalization& normalization,
                   std::span<float> image);
  void take_random_crop(const Example& example, int64_t position, Random& random, const Normalization& normalization,
                        std::span<float> image);
  void shift_and_mirror(Random& random, std::span<float> image);

  Preprocessing settings_;
  std::vector<uint8_t> decoded_;
  Traits traits_;
  std::vector<float> unchanged_;  // A copy of the picture, for the changes that cannot work in place.
  Resizer resizer_;
};

}  // namespace cnnbench
