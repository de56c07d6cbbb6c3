#include "data/thumbnail.h"

#include "data/preprocess.h"

namespace cnnbench {

std::string make_thumbnail(const Source& source, int64_t index, const Appearance& appearance) {
  constexpr int64_t kSide = 96;
  Example example;
  std::vector<uint8_t> whole, small;
  source.read(index, example);
  return encode_jpeg(shrink(decode_example(example, whole_picture, whole, appearance), kSide, small), 75);
}

}  // namespace cnnbench
