#include "ops/rules.h"

namespace cnnbench {
namespace {

void require_broadcast(const Shape& whole, const Shape& part) {
  require(whole.size() == 2 && std::ranges::equal(whole, part, [](int64_t w, int64_t p) { return p == w || p == 1; }),
          "needs matrices whose sides are equal or 1");
}

}  // namespace

Types View::infer(const InputTypes& in) const {
  require(first + rows * columns <= only_type(in).elements(), "needs elements that its input has");
  return {{in[kX].dtype, {rows, columns}}};
}

Types Unary::infer(const InputTypes& in) const { return {only_type(in)}; }

Types Binary::infer(const InputTypes& in) const {
  require_broadcast(in[kA].shape, in[kB].shape);
  return {in[kA]};
}

Types Reduce::infer(const InputTypes& in) const {
  require_broadcast(only_type(in).shape, {rows, columns});
  return {{in[kX].dtype, {rows, columns}}};
}

Types Select::infer(const InputTypes& in) const {
  require(in[kCondition].elements() == 1, "needs one condition");
  return {common_type({in[kA], in[kB]})};
}

}  // namespace cnnbench
