#pragma once

// Says where the elements of an imported tensor lie in its buffer. It lets a Transpose or a Reshape of the file cost
// nothing, so the file's N, C, H, W tensors stay N, H, W, C from the first layer to the last.

#include <optional>

#include "ops/rearrangement.h"

namespace cnnbench::importer {

// 0, 1, 2 and so on.
Shape counting(int64_t count);
// Returns the items of `shape` at these places.
Shape picked(const Shape& shape, const Shape& places);
int64_t product_of(std::span<const int64_t> lengths);

// A walk over the tensor in its own row-major order is a nest of runs over the buffer. It does not depend on the shape,
// so a Reshape keeps it. For example, 2 channels of 3 x 4 pixels that are stored as H, W, C are the runs {2, 1}, {12,
// 2}.
class ElementOrder {
 public:
  struct Run {
    int64_t length;
    int64_t step;

    bool operator==(const Run&) const = default;
  };

  ElementOrder() = default;  // It is row-major.
  // The buffer holds the axes in this order, with the outermost first.
  ElementOrder(const Shape& shape, const Shape& axes);

  bool is_row_major() const { return runs_.empty(); }
  // Returns the runs of each axis, or nothing if an axis ends in the middle of a run.
  std::optional<std::vector<std::vector<Run>>> runs_by_axis(const Shape& shape) const;
  // Returns nothing in the same case.
  std::optional<ElementOrder> transposed(const Shape& shape, const Shape& axes) const;
  // Returns the axes in the order that is nearest to the buffer's. Those of length 1 come first.
  Shape axes_in_memory(const Shape& shape) const;

  // To make `groups` such buffers row-major, view them in `shape` and apply `op`.
  struct Transposition {
    Shape shape;
    Transpose op;
  };
  Transposition transposition(int64_t groups) const;

  bool operator==(const ElementOrder&) const = default;

 private:
  explicit ElementOrder(const std::vector<Run>& runs);

  std::vector<Run> runs_;
};

}  // namespace cnnbench::importer
