#pragma once

// Parses and serializes tf.Example messages.

#include <string>
#include <string_view>

#include "data/picture.h"
#include "data/source.h"

namespace cnnbench {

// Reads a tf.Example as the ImageNet converters or TensorFlow Datasets write it.
// A UserError's message continues a sentence that starts "the record".
void parse_tf_example(std::string_view payload, const Labels& labels, Example& example);

// Holds the features that other programs expect besides the JPEG, its label and its boxes.
struct Description {
  Size size{};
  std::string_view class_name;
  std::string_view file_name;
};

// Writes the same features as the ImageNet converters.
std::string serialize_tf_example(const Example& example, const Description& description = {});

}  // namespace cnnbench
