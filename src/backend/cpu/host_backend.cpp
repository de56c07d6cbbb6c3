#include "backend/cpu/host_backend.h"

#include <algorithm>

#include <hwy/base.h>
#include <sys/mman.h>

#include "backend/cpu/attention.h"
#include "backend/cpu/conv/candidates.h"
#include "backend/cpu/conv/engine.h"
#include "backend/cpu/int8/candidates.h"
#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/page_homes.h"
#include "backend/reference/reference.h"
#include "base/host.h"
#include "base/text.h"

namespace cnnbench::cpu {
namespace {

constexpr int64_t kSmallPageBytes = 4096;

// These work on a few values, or serve other platforms. No other op falls back
// on the reference, which would be a hundred times slower.
bool is_left_to_the_reference(const OpSignature& signature) {
  return signature.is<UpdateLossScale, ScalePixels, Select>();
}

// The callers touch the pages at once, because a page fault costs more than the arithmetic on that page. A page goes to
// the NUMA node of the thread that touches it first.
Buffer map_huge_pages(int64_t bytes) {
  void* memory = mmap(nullptr, bytes + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw OutOfMemory("the system refused " + format_bytes(bytes));
  madvise(memory, bytes + 1, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(memory), [bytes](std::byte* start) { munmap(start, bytes + 1); }};
}

}  // namespace

std::map<std::string, std::string> HostBackend::facts() const {
  return {{"cnnbench", CNNBENCH_VERSION},
          {"cpu", cpu_name()},
          {"threads", std::to_string(threads_)},
          {"instruction_set", instruction_set()},
          {"highway", fmt::format("{}.{}.{}", HWY_MAJOR, HWY_MINOR, HWY_PATCH)}};
}

bool HostBackend::has_arithmetic_for(DType dtype) const {
  if (dtype == DType::kBF16) return kernels_ == KernelSet::kTuned && can_multiply_pairs();
  return dtype == DType::kF32 || dtype == DType::kU8;
}

// oneDNN's int8 comes first for the same reason as its other convolutions do. It does not take every shape, so ours
// also serve --kernels=library.
std::vector<Candidate> HostBackend::own_candidates(const OpSignature& signature) const {
  if (signature.is<QuantizedConvolution>()) {
    std::vector<Candidate> all = library_int8_candidates(signature);
    std::erase_if(all, [](const Candidate& candidate) { return !candidate.make(); });
    std::ranges::move(int8_candidates(signature), std::back_inserter(all));
    return all;
  }
  std::optional<Kernel> kernel = kernel_for(signature);
  if (!kernel) kernel = attention_kernel(signature);
  return kernel ? std::vector{candidate_of(*kernel)} : std::vector<Candidate>();
}

std::vector<Candidate> HostBackend::candidates(const OpSignature& signature) const {
  std::vector<Candidate> result;
  if (kernels_ == KernelSet::kTuned) {
    result = own_candidates(signature);
    if (result.empty()) result = library_candidates(signature);
    // Ours come after oneDNN's, so that the tuner compares their results with oneDNN's on every CPU.
    std::ranges::move(convolution_candidates(signature), std::back_inserter(result));
  } else if (kernels_ == KernelSet::kLibrary) {
    result = library_candidates(signature);
    if (result.empty()) result = own_candidates(signature);
    if (result.size() > 1) result.resize(1);
  }
  if (kernels_ == KernelSet::kReference || is_left_to_the_reference(signature))
    result.push_back(candidate_of(reference::kernel_for(signature)));
  return result;
}

int64_t HostBackend::available_bytes() const { return available_memory_bytes(); }
int64_t HostBackend::peak_bytes() const { return peak_resident_bytes(); }

Buffer HostBackend::allocate(int64_t bytes) {
  Buffer buffer = map_huge_pages(bytes);
  parallel_for(divide_up(bytes, kSmallPageBytes), [&](Part part) {
    for (int64_t page = part.begin; page < part.end; ++page) buffer.get()[page * kSmallPageBytes] = std::byte{0};
  });
  return buffer;
}

Buffer HostBackend::allocate_workspace(int64_t bytes, const Program& program) {
  activate();
  const std::vector<int> nodes = nodes_of_pool();
  if (nodes.empty()) return allocate(bytes);
  Buffer buffer = map_huge_pages(bytes);
  const int64_t first_byte = reinterpret_cast<uintptr_t>(buffer.get()) % PageHomes::kPageBytes;
  const std::vector<int> homes = PageHomes(program, nodes, first_byte).nodes;
  parallel_for(threads_, [&](Part part) {
    // The first thread is not bound to its node, so it leaves the pages to its neighbours if it has any.
    const std::span<const int> bound = std::span(nodes).subspan(threads_ > 1 && nodes[1] == nodes[0] ? 1 : 0);
    const auto neighbours = std::ranges::equal_range(bound, nodes[part.index]);
    for (int64_t page = 0; page * PageHomes::kPageBytes - first_byte < bytes; ++page) {
      // Only another program uses the pages after those of this one.
      const int home = page < std::ssize(homes) ? homes[page] : nodes[page % threads_];
      if (home != nodes[part.index] || &neighbours[page % std::ssize(neighbours)] != &nodes[part.index]) continue;
      const int64_t start = page * PageHomes::kPageBytes - first_byte;
      const int64_t end = std::min(start + PageHomes::kPageBytes, bytes);
      for (int64_t byte = std::max<int64_t>(start, 0); byte < end; byte += kSmallPageBytes)
        buffer.get()[byte] = std::byte{0};
    }
  });
  return buffer;
}

void HostBackend::copy(void* to, const void* from, int64_t bytes) {
  const auto copy_part = [&](Part part) {
    std::copy(static_cast<const char*>(from) + part.begin, static_cast<const char*>(from) + part.end,
              static_cast<char*>(to) + part.begin);
  };
  constexpr int64_t kWorthThreads = 1 << 20;
  bytes < kWorthThreads ? copy_part({0, 0, bytes}) : parallel_for(bytes, copy_part);
}

}  // namespace cnnbench::cpu
