#include "data/shards/tf_example.h"

#include <array>

#include <fmt/ranges.h>

#include "base/error.h"
#include "data/base/names.h"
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

bool has_picture(const proto::Example& message, std::string_view key) {
  return feature(message, key).bytes_list().value_size() == 1;
}

bool has_label(const proto::Example& message, std::string_view key) {
  return feature(message, key).int64_list().value_size() == 1;
}

// `fitting` has the features that are already known to fit, and is empty in place of the others.
std::string advice_on_features(const proto::Example& message, FeatureNames fitting, const DataRequest& request) {
  std::vector<std::string> pictures, numbers;
  for (const proto::NamedFeature& named : message.features().feature()) {
    const std::string& key = named.key();
    if (has_picture(message, key) && has_picture_signature(named.value().bytes_list().value(0)))
      pictures.push_back(key);
    if (has_label(message, key)) numbers.push_back(key);
  }
  const std::vector<std::string> labels = possible_class_titles(numbers);
  if (pictures.empty()) return "None of them is a picture file. Raw pixels are not read.";
  if (fitting.label.empty() && labels.empty()) return "None of them is one integer that looks like a label.";

  Remedy remedy;
  std::string choices;
  const auto offer = [&](std::string_view flag, const std::vector<std::string>& keys) {
    remedy.flags.push_back(fmt::format("--{}={}", flag, keys.size() == 1 ? keys[0] : "NAME"));
    if (keys.size() > 1) choices += fmt::format("For --{}, choose one of {}. ", flag, keys);
  };
  if (fitting.picture.empty()) offer("image_feature", pictures);
  if (fitting.label.empty()) offer("label_feature", labels);
  return choices + "Run:" + request.command_line(remedy);
}

FeatureNames names_in(const proto::Example& message, const DataRequest& request) {
  const auto first_that_fits = [&](std::string_view given, auto fits, std::string_view FeatureNames::* role) {
    for (const std::string_view key : {kConverterNames.*role, kDatasetsNames.*role}) {
      const std::string_view wanted = given.empty() ? key : given;
      if (fits(message, wanted)) return wanted;
    }
    return std::string_view();
  };
  const FeatureNames names{first_that_fits(request.image_feature, has_picture, &FeatureNames::picture),
                           first_that_fits(request.label_feature, has_label, &FeatureNames::label)};
  if (!names.picture.empty() && !names.label.empty()) return names;

  const auto wanted = [](const std::string& given, std::string_view FeatureNames::* role) {
    return given.empty() ? fmt::format("{} or {}", kConverterNames.*role, kDatasetsNames.*role) : given;
  };
  std::vector<std::string_view> found;
  for (const proto::NamedFeature& named : message.features().feature()) found.emplace_back(named.key());
  throw WrongFeatures("needs one picture in the feature {}, and one integer in {}. It has {}. {}",
                      wanted(request.image_feature, &FeatureNames::picture),
                      wanted(request.label_feature, &FeatureNames::label), found,
                      advice_on_features(message, names, request));
}

const proto::Example& parse_message(std::string_view payload) {
  thread_local proto::Example message;
  if (!message.ParseFromString(payload)) throw UserError("is not a tf.Example");
  return message;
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

std::string picture_in(std::string_view payload, const DataRequest& request) {
  const proto::Example& message = parse_message(payload);
  return feature(message, names_in(message, request).picture).bytes_list().value(0);
}

void parse_tf_example(std::string_view payload, const Labels& labels, Example& example, const DataRequest& request) {
  const proto::Example& message = parse_message(payload);
  const FeatureNames names = names_in(message, request);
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
