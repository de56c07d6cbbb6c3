#pragma once

#include <stdexcept>
#include <string_view>
#include <utility>

#include <fmt/format.h>

namespace cnnbench {

// A fault that the user can mend: flags, data or the machine. The message names the cause and, if there is one, the
// way out. Faults in the program itself are std::logic_error.
class UserError : public std::runtime_error {
 public:
  template <class... Args>
  explicit UserError(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// Tells the user on stderr of something that does not stop the run.
void print_notice(std::string_view message);

}  // namespace cnnbench
