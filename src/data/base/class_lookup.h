#pragma once

// Finds the label of a class by its name.

#include <map>

#include "data/base/description.h"

namespace cnnbench {

class ClassLookup {
 public:
  explicit ClassLookup(const DataSet& data) : labels_(data.labels) {
    for (size_t i = 0; i < data.class_names.size(); ++i) stored_.emplace(data.class_names[i], i + data.first_label);
  }

  // The message of a UserError continues a sentence about the class.
  int32_t label_of(std::string_view name) const {
    const auto known = stored_.find(name);
    if (known == stored_.end()) throw UserError("is not one of the classes of the training data");
    return labels_.from_stored(known->second);
  }

 private:
  Labels labels_;
  std::map<std::string, int64_t, std::less<>> stored_;
};

}  // namespace cnnbench
