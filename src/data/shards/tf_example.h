#pragma once

// Parses and serializes tf.Example messages.

#include <string>
#include <string_view>

#include "data/base/request.h"
#include "data/base/source.h"
#include "data/pictures/picture.h"

namespace cnnbench {

// The record lacks the picture or the label. The message ends with advice.
class WrongFeatures : public UserError {
 public:
  using UserError::UserError;
};

// Reads a tf.Example with the features that `request` names, or else with those of the ImageNet converters or of
// TensorFlow Datasets. A UserError's message continues a sentence that starts "the record".
void parse_tf_example(std::string_view payload, const Labels& labels, Example& example,
                      const DataRequest& request = {});
// Does the same for the picture alone.
std::string picture_in(std::string_view payload, const DataRequest& request);

// Holds the features that other programs expect besides the JPEG, its label and its boxes.
struct Description {
  Size size{};
  std::string_view class_name;
  std::string_view file_name;
};

// Writes the same features as the ImageNet converters.
std::string serialize_tf_example(const Example& example, const Description& description = {});

}  // namespace cnnbench
