#include "base/error.h"

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <mutex>

#include "base/progress.h"

namespace cnnbench {
namespace {

thread_local bool thread_is_quiet = false;

}  // namespace

std::string describe_current_exception() {
  try {
    throw;
  } catch (const UserError& error) {
    return error.what();
  } catch (const std::filesystem::filesystem_error& error) {
    return fmt::format("{}: {}.", error.path1().string(), error.code().message());
  } catch (const std::bad_alloc&) {
    return "OOM when allocating tensors or buffers. Try a smaller --batch_size.";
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

void print_own_notice(std::string_view message) {
  Progress::erase();
  fmt::print(stderr, "cnnbench: {}\n", message);
}

void set_quiet(bool quiet) { thread_is_quiet = quiet; }
bool is_quiet() { return thread_is_quiet; }

}  // namespace cnnbench
