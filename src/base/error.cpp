#include "base/error.h"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <mutex>

#include "base/progress.h"
#include "base/signals.h"

namespace cnnbench {
namespace {

thread_local bool thread_is_quiet = false;
std::atomic<bool> output_has_failed = false;

bool write_now(std::FILE* stream, std::string_view text) {
  Progress::erase();
  return std::fwrite(text.data(), 1, text.size(), stream) == text.size() && std::fflush(stream) == 0;
}

}  // namespace

void print_out(std::string_view text) {
  if (write_now(stdout, text)) return;
  const int error = errno;
  if (error == EPIPE) return request_stop(SIGPIPE);
  if (!output_has_failed.exchange(true)) print_error(fmt::format("cannot write to stdout: {}.", std::strerror(error)));
}

bool has_output_failed() { return output_has_failed; }

std::string describe_current_exception() {
  try {
    throw;
  } catch (const UserError& error) {
    return error.what();
  } catch (const std::filesystem::filesystem_error& error) {
    return fmt::format("{}: {}.", error.path1().string(), error.code().message());
  } catch (const std::bad_alloc&) {
    return OutOfMemory("the host has too little memory left").what();
  } catch (const std::exception& error) {
    return fmt::format("internal error: {}", error.what());
  }
}

void print_error(std::string_view message) { print_own_notice(fmt::format("error: {}", message)); }

void exit_with_error(std::string_view message) {
  static std::mutex only_one;
  only_one.lock();
  print_error(message);
  std::_Exit(1);
}

void print_notice(std::string_view message) {
  if (!is_quiet()) print_own_notice(message);
}

void print_own_notice(std::string_view message) { write_now(stderr, fmt::format("cnnbench: {}\n", message)); }

void set_quiet(bool quiet) { thread_is_quiet = quiet; }
bool is_quiet() { return thread_is_quiet; }

}  // namespace cnnbench
