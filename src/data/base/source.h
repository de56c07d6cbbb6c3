#pragma once

// Declares the interface through which examples are read, whatever the format of the data set.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace cnnbench {

// An object's bounding box, in fractions of the picture's height and width.
struct Box {
  float top;
  float left;
  float bottom;
  float right;
};

inline constexpr int64_t kCifarSide = 32;

struct Example {
  std::string picture;  // The bytes as they are stored.
  int32_t label = 0;
  std::vector<Box> boxes;
  std::string fault;             // Why the picture could not be read, if it could not.
  bool is_cifar_planes = false;  // The picture is not a file, but a plane of bytes each for R, G and B.
};

// The labels that a model takes.
struct Labels {
  int64_t classes = 0;
  int64_t offset = 0;  // Added to each stored label.

  // If the label is out of range, throws a UserError whose message continues a sentence about the example.
  int32_t from_stored(int64_t stored) const {
    if (stored < -offset || stored >= classes - offset)
      throw UserError(
          "has the label {}, but the model's {} classes are the labels {} to {} (see --num_classes and --label_offset)",
          stored, classes, -offset, classes - 1 - offset);
    return static_cast<int32_t>(stored + offset);
  }
};

enum class Split { kTraining, kValidation };

inline std::string_view name_of(Split split) { return split == Split::kTraining ? "train" : "validation"; }

// One split of a data set, with its examples numbered in storage order. Any thread may read from it.
class Source {
 public:
  virtual ~Source() = default;

  virtual int64_t size() const = 0;
  // Reuses the memory of `example`. Damage to anything except the picture itself is a UserError.
  virtual void read(int64_t index, Example& example) const = 0;
  virtual int32_t label(int64_t index) const {
    Example example;
    read(index, example);
    return example.label;
  }
  // Says that the example will be read soon.
  virtual void prefetch(int64_t /*index*/) const {}
  // Whether neighbouring examples lie side by side in storage.
  virtual bool is_packed() const { return false; }
  // Returns the example's location for messages: a file, and an offset if the file holds several examples.
  virtual std::string locate(int64_t index) const = 0;
  // These give the memory plan the size of all examples, and of those that are held in memory.
  virtual int64_t stored_bytes() const = 0;
  virtual int64_t resident_bytes() const { return 0; }
  // Changes when examples are added, removed or put in another order, and not when the data is moved. Checkpoints
  // store it, so it must stay the same in later releases.
  virtual uint64_t fingerprint() const = 0;
};

}  // namespace cnnbench
