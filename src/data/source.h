#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace cnnbench {

// Around an object, in fractions of the picture's height and width.
struct Box {
  float top;
  float left;
  float bottom;
  float right;
};

struct Example {
  std::string picture;  // As stored.
  int32_t label = 0;
  std::vector<Box> boxes;
};

enum class Split { kTraining, kValidation };

// One split of a data set, with its examples numbered in storage order. Any thread may read from it.
class Source {
 public:
  virtual ~Source() = default;

  virtual int64_t size() const = 0;
  // Reuses the memory of `example`. Damage to anything but the picture itself is a UserError.
  virtual void read(int64_t index, Example& example) const = 0;
  // Where a person would look for the example: a file, and an offset if it holds several.
  virtual std::string locate(int64_t index) const = 0;
};

}  // namespace cnnbench
