#pragma once

#include <string>
#include <string_view>

#include "data/source.h"

namespace cnnbench {

// Reads a tf.Example as the ImageNet converters or TensorFlow Datasets write it.
// A UserError's message continues a sentence that starts "the record".
void parse_tf_example(std::string_view payload, const Labels& labels, Example& example);

// With the ImageNet converters' feature names.
std::string serialize_tf_example(const Example& example);

}  // namespace cnnbench
