#include "importer/element_order.h"

#include <algorithm>
#include <numeric>

#include "base/lists.h"

namespace cnnbench::importer {

Shape counting(int64_t count) {
  Shape numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

Shape picked(const Shape& shape, const Shape& places) {
  return vector_of(places, [&](int64_t place) { return shape.at(place); });
}

int64_t product_of(std::span<const int64_t> lengths) {
  return std::accumulate(lengths.begin(), lengths.end(), int64_t{1}, std::multiplies());
}

// Neighbouring runs are joined where they can be, so that equal orders have equal runs.
ElementOrder::ElementOrder(const std::vector<Run>& runs) {
  for (const Run run : runs) {
    if (run.length == 1) continue;
    if (!runs_.empty() && runs_.back().step == run.length * run.step) {
      runs_.back() = {runs_.back().length * run.length, run.step};
    } else {
      runs_.push_back(run);
    }
  }
  if (runs_.size() == 1) runs_.clear();
}

ElementOrder::ElementOrder(const Shape& shape, const Shape& axes) {
  std::vector<Run> runs(shape.size());
  for (int64_t step = 1; const int64_t axis : axes | std::views::reverse) {
    runs[axis] = {shape[axis], step};
    step *= shape[axis];
  }
  *this = ElementOrder(runs);
}

std::optional<std::vector<std::vector<ElementOrder::Run>>> ElementOrder::runs_by_axis(const Shape& shape) const {
  std::vector<Run> rest = is_row_major() ? std::vector<Run>{{product_of(shape), 1}} : runs_;
  std::vector<std::vector<Run>> result;
  for (auto run = rest.begin(); int64_t wanted : shape) {
    for (std::vector<Run>& own = result.emplace_back(); wanted > 1;) {
      const int64_t length = std::min(wanted, run->length);
      if (std::max(wanted, run->length) % length != 0) return std::nullopt;
      run->length /= length;
      wanted /= length;
      own.push_back({length, run->step * run->length});
      if (run->length == 1) ++run;
    }
  }
  return result;
}

std::optional<ElementOrder> ElementOrder::transposed(const Shape& shape, const Shape& axes) const {
  const auto by_axis = runs_by_axis(shape);
  if (!by_axis) return std::nullopt;
  std::vector<Run> runs;
  for (const int64_t axis : axes) runs.insert(runs.end(), (*by_axis)[axis].begin(), (*by_axis)[axis].end());
  return ElementOrder(runs);
}

Shape ElementOrder::axes_in_memory(const Shape& shape) const {
  Shape axes = counting(std::ssize(shape));
  if (const auto by_axis = runs_by_axis(shape)) {
    std::ranges::stable_sort(axes, std::greater(), [&](int64_t axis) {
      return (*by_axis)[axis].empty() ? INT64_MAX : (*by_axis)[axis].back().step;
    });
  }
  return axes;
}

ElementOrder::Transposition ElementOrder::transposition(int64_t groups) const {
  Shape outermost_first = counting(std::ssize(runs_));
  std::ranges::sort(outermost_first, std::greater(), [&](int64_t run) { return runs_[run].step; });
  Transposition result{{groups}, {Shape(1 + runs_.size())}};
  for (const int64_t run : outermost_first) {
    result.op.order[1 + run] = std::ssize(result.shape);
    result.shape.push_back(runs_[run].length);
  }
  return result;
}

}  // namespace cnnbench::importer
