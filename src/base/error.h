#pragma once

// Errors that the user can mend, and the ways in which the program prints to stdout and stderr.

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

// The first words are TensorFlow's. Scripts look for them when they search for the largest batch.
class OutOfMemory : public UserError {
 public:
  explicit OutOfMemory(std::string_view cause, std::string_view advice = "Try a smaller --batch_size.")
      : UserError("OOM when allocating tensors: {}. {}", cause, advice) {}
};

// Writes to stdout at once. If the reader has gone, that is a request to stop. Any other failure is reported once and
// stops nothing, so that a full disk costs a run only its log. The program must then end with status 1.
void print_out(std::string_view text);
bool has_output_failed();

// For the user, from within a catch block.
std::string describe_current_exception();
void print_error(std::string_view message);
// Status 1 with nothing unwound, for when other threads are stuck in a transfer. Only the first caller's message shows.
[[noreturn]] void exit_with_error(std::string_view message);

// Tells the user on stderr of something that does not stop the run. A quiet thread leaves out the first kind, which
// other replicas say too, and has no log or progress bar.
void print_notice(std::string_view message);
void print_own_notice(std::string_view message);
void set_quiet(bool quiet);
bool is_quiet();

}  // namespace cnnbench
