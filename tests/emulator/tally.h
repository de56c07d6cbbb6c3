#pragma once

#include <cstdint>

// Counts the calls that the emulated GPU gets. With EMULATED_TALLY=FILE, a process writes its number of blocking calls
// there as it ends.
namespace cnnbench::emulator {

struct Tally {
  int64_t launches = 0;  // Our kernels, and calls that run a library's. A replayed graph adds none.
  // A wait with no later step queued, a copy of memory that is not pinned, an allocation, or a host callback.
  int64_t blocking_calls = 0;
  int64_t waits_with_work_queued = 0;
};

}  // namespace cnnbench::emulator

extern "C" [[gnu::visibility("default")]] const cnnbench::emulator::Tally* emulated_tally();
