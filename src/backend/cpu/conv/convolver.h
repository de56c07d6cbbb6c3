#pragma once

// A Convolver holds the plans for a forward pass or an input's gradient, and turns them into a Kernel. The op must have
// the filter as its second input.

#include <variant>

#include "backend/cpu/conv/engine.h"
#include "backend/kernel.h"

namespace cnnbench::cpu {

std::string name_of(Method method);

// A Source that changes its values needs this many floats for each channel, at the start of some scratch space.
inline int64_t source_words(int64_t channels) { return 3 * round_up(channels, kLineWords); }

class Convolver {
 public:
  enum Direction : bool { kForward, kBackward };
  using Run = std::function<void(const Convolver&, const Operands&)>;

  // Only Method::kGrouped can also give the filter's gradient.
  Convolver(DType dtype, const ConvolutionShape& shape, Direction direction, Method method, bool gives_dfilter = false);

  Kernel kernel(const Run& run) const;

  // The scratch space starts with these two.
  ChannelScratch totals(const Operands& io) const { return {outputs_, io.scratch}; }
  float* source_scratch(const Operands& io) const {
    return reinterpret_cast<float*>(static_cast<std::byte*>(io.scratch) + ChannelScratch::bytes(outputs_));
  }

  void run(const Operands& io, const Source& source, Epilogue epilogue, float* dfilter = nullptr) const;

  Layout packed_filter() const;

 private:
  // Calls visit(plan, where its part of the packed filter starts), and returns the size of that filter.
  template <class Visit>
  int64_t for_each_plan(Visit visit) const;

  DType dtype_;
  Method method_;
  Direction direction_;
  int64_t inputs_;
  int64_t outputs_;
  bool streams_;
  int64_t work_words_ = 0;
  std::vector<std::variant<ForwardTiling, GroupedTiling>> plans_;
};

}  // namespace cnnbench::cpu
