#include "ops/op.h"

#include <bit>

#include <boost/core/type_name.hpp>
#include <boost/pfr/core.hpp>
#include <fmt/ranges.h>

namespace cnnbench {
namespace {

// The compiler lists the fields, so none can be forgotten.
template <class T>
std::string fields_of(const T& value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return fmt::to_string(value);
  } else if constexpr (std::is_enum_v<T>) {
    return fmt::to_string(fmt::underlying(value));
  } else if constexpr (requires { value.has_value(); }) {
    return value ? fields_of(*value) : "none";
  } else if constexpr (requires { value.valueless_by_exception(); }) {
    return std::visit([]<class O>(const O& o) { return boost::core::type_name<O>() + fields_of(o); }, value);
  } else if constexpr (std::is_aggregate_v<T> || std::ranges::range<T>) {
    std::vector<std::string> parts;
    const auto add = [&](const auto& part) { parts.push_back(fields_of(part)); };
    if constexpr (std::ranges::range<T>) {
      std::ranges::for_each(value, add);
    } else {
      boost::pfr::for_each_field(value, add);
    }
    return fmt::format("{{{}}}", fmt::join(parts, " "));
  } else {
    static_assert(std::has_unique_object_representations_v<T>, "a class with a constructor must hold only integers");
    return fields_of(std::bit_cast<std::array<int64_t, sizeof(T) / sizeof(int64_t)>>(value));
  }
}

}  // namespace

std::string identity_of(const Op& op) { return fields_of(op); }

std::string label_of(const Op& op) {
  return std::visit([](const auto& o) { return std::string(o.label()); }, op);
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
