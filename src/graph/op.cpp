#include "graph/op.h"

namespace cnnbench {

std::string_view type_of(const Op& op) {
  return std::visit([](const auto& o) { return o.type(); }, op);
}

std::string attributes_of(const Op& op) {
  return std::visit(
      [](const auto& o) -> std::string {
        if constexpr (requires { o.attributes(); }) return o.attributes();
        return "";
      },
      op);
}

int64_t flops_of(const Op& op) {
  return std::visit(
      [](const auto& o) -> int64_t {
        if constexpr (requires { o.flops(); }) return o.flops();
        return 0;
      },
      op);
}

Overwrites overwrites_of(const Op& op) {
  return std::visit(
      [](const auto& o) -> Overwrites {
        if constexpr (requires { o.overwrites(); }) return o.overwrites();
        return {};
      },
      op);
}

}  // namespace cnnbench
