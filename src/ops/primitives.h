#pragma once

// The simple ops on matrices that other ops decompose into. They have no gradients, as decomposition comes last.

#include "ops/value.h"

namespace cnnbench {

// The elements of x from `first` on, as a matrix. It copies nothing and needs no kernel.
struct View {
  static constexpr In kX{0};
  static constexpr Out kY{0};

  int64_t first;
  int64_t rows;
  int64_t columns;

  std::string_view label() const { return "Reshape"; }
  Types infer(const InputTypes& in) const;
};

struct Unary {
  static constexpr In kX{0};
  static constexpr Out kY{0};

  // They are a x + b; x to the power of a; x clipped to [a, b]; exp(x); and log(x).
  enum class Function { kLinear, kPower, kClip, kExp, kLog };
  Function function;
  double a = 0;
  double b = 0;

  std::string_view label() const { return "Unary"; }
  Types infer(const InputTypes& in) const;
  Overwrites overwrites() const { return {{kX, kY}}; }
};

// If b has only one row or one column, that is used for all of a's. A comparison gives 1 or 0.
struct Binary {
  static constexpr In kA{0}, kB{1};
  static constexpr Out kY{0};

  enum class Function { kAdd, kSubtract, kMultiply, kDivide, kEqual, kGreater };
  Function function;

  std::string_view label() const { return "Binary"; }
  Types infer(const InputTypes& in) const;
  Overwrites overwrites() const { return {{kA, kY}}; }
};

// Reduces x to one row, one column, or one element.
struct Reduce {
  static constexpr In kX{0};
  static constexpr Out kY{0};

  enum class Function { kSum, kMax };
  Function function;
  int64_t rows;
  int64_t columns;

  std::string_view label() const { return "Reduce"; }
  Types infer(const InputTypes& in) const;
};

// Gives a if the one element of the condition is not 0, and else b.
struct Select {
  static constexpr In kCondition{0}, kA{1}, kB{2};
  static constexpr Out kY{0};

  std::string_view label() const { return "Select"; }
  Types infer(const InputTypes& in) const;
};

}  // namespace cnnbench
