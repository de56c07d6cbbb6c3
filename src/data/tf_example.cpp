#include "data/tf_example.h"

#include <array>

#include <fmt/ranges.h>

#include "base/error.h"
#include "example.pb.h"

namespace cnnbench {
namespace {

struct FeatureNames {
  std::string_view picture;
  std::string_view label;
};
constexpr FeatureNames kConverterNames{"image/encoded", "image/class/label"};
constexpr FeatureNames kDatasetsNames{"image", "label"};

constexpr std::array<std::pair<std::string_view, float Box::*>, 4> kBoxFeatures{{
    {"image/object/bbox/ymin", &Box::top},
    {"image/object/bbox/xmin", &Box::left},
    {"image/object/bbox/ymax", &Box::bottom},
    {"image/object/bbox/xmax", &Box::right},
}};

// An absent feature reads as one with empty lists.
const proto::Feature& feature(const proto::Example& message, std::string_view key) {
  for (const proto::NamedFeature& named : message.features().feature()) {
    if (named.key() == key) return named.value();
  }
  return proto::Feature::default_instance();
}

FeatureNames names_in(const proto::Example& message) {
  for (const FeatureNames& names : {kConverterNames, kDatasetsNames}) {
    if (feature(message, names.picture).bytes_list().value_size() == 1 &&
        feature(message, names.label).int64_list().value_size() == 1) {
      return names;
    }
  }
  std::vector<std::string_view> found;
  for (const proto::NamedFeature& named : message.features().feature()) found.emplace_back(named.key());
  throw UserError("needs one picture and one integer in the features {} and {}, or {} and {}, but has {}",
                  kConverterNames.picture, kConverterNames.label, kDatasetsNames.picture, kDatasetsNames.label, found);
}

void parse_boxes(const proto::Example& message, std::vector<Box>& boxes) {
  boxes.resize(feature(message, kBoxFeatures[0].first).float_list().value_size());
  for (const auto& [key, edge] : kBoxFeatures) {
    const auto& values = feature(message, key).float_list().value();
    if (values.size() != std::ssize(boxes)) throw UserError("has lists of different lengths in image/object/bbox");
    for (int i = 0; i < values.size(); ++i) {
      if (!(values[i] >= 0 && values[i] <= 1)) throw UserError("has {} in {}, which is outside 0 to 1", values[i], key);
      boxes[i].*edge = values[i];
    }
  }
}

}  // namespace

void parse_tf_example(std::string_view payload, const Labels& labels, Example& example) {
  thread_local proto::Example message;
  if (!message.ParseFromString(payload)) throw UserError("is not a tf.Example");
  const FeatureNames names = names_in(message);
  example.label = labels.from_stored(feature(message, names.label).int64_list().value(0));
  example.picture = feature(message, names.picture).bytes_list().value(0);
  parse_boxes(message, example.boxes);
}

std::string serialize_tf_example(const Example& example, const Description& description) {
  proto::Example message;
  const auto add = [&](std::string_view key) {
    proto::NamedFeature* named = message.mutable_features()->add_feature();
    named->set_key(key);
    return named->mutable_value();
  };
  const auto add_text = [&](std::string_view key, std::string_view text) {
    add(key)->mutable_bytes_list()->add_value(text);
  };
  const auto add_number = [&](std::string_view key, int64_t number) {
    add(key)->mutable_int64_list()->add_value(number);
  };
  add_text(kConverterNames.picture, example.picture);
  add_number(kConverterNames.label, example.label);
  add_text("image/class/synset", description.class_name);
  add_text("image/class/text", description.class_name);
  add_text("image/filename", description.file_name);
  add_text("image/format", "JPEG");
  add_text("image/colorspace", "RGB");
  add_number("image/channels", 3);
  add_number("image/height", description.size.height);
  add_number("image/width", description.size.width);
  for (const auto& [key, edge] : kBoxFeatures) {
    proto::FloatList* values = add(key)->mutable_float_list();
    for (const Box& box : example.boxes) values->add_value(box.*edge);
  }
  return message.SerializeAsString();
}

}  // namespace cnnbench
