#pragma once

#include <string>
#include <string_view>

#include "data/picture.h"
#include "data/source.h"

namespace cnnbench {

// Reads a tf.Example as the ImageNet converters or TensorFlow Datasets write it.
// A UserError's message continues a sentence that starts "the record".
void parse_tf_example(std::string_view payload, const Labels& labels, Example& example);

// What other programs expect beside a JPEG, its label and its boxes.
struct Description {
  Size size{};
  std::string_view class_name;
  std::string_view file_name;
};

// With the ImageNet converters' features.
std::string serialize_tf_example(const Example& example, const Description& description = {});

}  // namespace cnnbench
