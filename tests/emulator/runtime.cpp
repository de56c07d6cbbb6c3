#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include <absl/strings/str_split.h>
#include <nlohmann/json.hpp>
#include <sys/mman.h>

#include "backend/cuda/kernels/launch.h"
#include "base/file.h"
#include "base/parallel.h"
#include "emulator/emulator.h"
#include "emulator/tally.h"

// The calls of the CUDA runtime that the back end makes. Queued work is a graph of what must come before what, and runs
// only when something waits for it. When launched, a stream's own work goes before that of the streams that it waits
// for; when replayed, after. So a missing event gives a wrong result one way or the other.
namespace cnnbench::emulator {

struct Item {
  std::function<void(bool)> work;
  std::vector<std::shared_ptr<Item>> after;
  bool is_captured = false;
};

namespace {

void visit(const std::shared_ptr<Item>& item, bool backwards, std::set<const Item*>& seen,
           const std::function<void(Item&)>& action) {
  if (!item || !seen.insert(item.get()).second) return;
  for (size_t i = 0; i < item->after.size(); ++i)
    visit(item->after[backwards ? item->after.size() - 1 - i : i], backwards, seen, action);
  action(*item);
}

// Of the calling thread. While it has any, it may not allocate or wait.
thread_local std::vector<cudaStream_t> capturing;

thread_local int current_device = 0;
thread_local int all_reduces_under_way = 0;
thread_local int64_t own_replays = 0;
thread_local std::shared_ptr<Item> last_replay;

std::mutex memory_lock;
using Allocations = std::map<const std::byte*, size_t>;
Allocations allocations, pinned_allocations;

struct SharedTally : Tally {
  ~SharedTally() {
    if (const char* path = std::getenv("EMULATED_TALLY")) std::ofstream(path) << blocking_calls;
  }
} tally;

void count_one(int64_t& counter) { ++std::atomic_ref(counter); }
bool runs_nothing() { return setting("EMULATED_FAULT", "") == "runs_nothing"; }

void finish(const std::shared_ptr<Item>& last) {
  std::set<const Item*> seen;
  visit(last, false, seen, [](Item& item) {
    if (item.work) std::exchange(item.work, nullptr)(false);
    item.after.clear();
  });
}

bool lies_in(const Allocations& list, const void* start, size_t bytes) {
  const std::scoped_lock lock(memory_lock);
  const auto* first = static_cast<const std::byte*>(start);
  const auto next = list.upper_bound(first);
  if (next == list.begin()) return false;
  const auto& [base, size] = *std::prev(next);
  return first + bytes <= base + size;
}

// Where nothing runs, a GPU's memory is only a range of addresses, which may be larger than the host's memory.
bool is_only_addresses(const Allocations& list) { return &list == &allocations && runs_nothing(); }

cudaError_t allocate(Allocations& list, void** memory, size_t bytes) {
  if (!capturing.empty()) return cudaErrorStreamCaptureUnsupported;
  // A real allocation waits for the step under way, and hangs if that waits for a replica which allocates too.
  if (last_replay && last_replay->work) return cudaErrorInvalidValue;
  count_one(tally.blocking_calls);
  if (is_only_addresses(list)) {
    *memory = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  } else if (posix_memalign(memory, 256, bytes) != 0) {
    return cudaErrorMemoryAllocation;
  }
  const std::scoped_lock lock(memory_lock);
  list[static_cast<std::byte*>(*memory)] = bytes;
  return cudaSuccess;
}

cudaError_t release(Allocations& list, void* memory) {
  count_one(tally.blocking_calls);
  const std::scoped_lock lock(memory_lock);
  const auto entry = list.extract(static_cast<std::byte*>(memory));
  if (entry.empty()) return cudaErrorInvalidValue;
  is_only_addresses(list) ? void(munmap(memory, entry.mapped())) : std::free(memory);
  return cudaSuccess;
}

int gpu_count() { return std::stoi(setting("EMULATED_GPUS", "1")); }
size_t total_memory() { return std::stoull(setting("EMULATED_GPU_BYTES", "8000000000")); }

std::string name_of_gpu(size_t device) {
  const std::vector<std::string> names = absl::StrSplit(setting("EMULATED_GPU", "H100"), ',');
  return names[device % names.size()];
}

size_t free_memory() {
  const std::scoped_lock lock(memory_lock);
  size_t free = total_memory();
  for (const auto& [start, bytes] : allocations) free -= bytes;
  return free;
}

}  // namespace
}  // namespace cnnbench::emulator

using namespace cnnbench::emulator;

// NOLINTBEGIN(readability-identifier-naming): the names are CUDA's.
struct CUstream_st {
  std::shared_ptr<Item> last;
  std::shared_ptr<Item> before_capture;

  bool is_capturing() const { return last && last->is_captured; }
};
struct CUevent_st {
  std::shared_ptr<Item> item;
  std::shared_ptr<double> seconds;  // It is null unless the event is for timing.
  int64_t replays_before = 0;
};
struct CUgraph_st : CUevent_st {};
struct CUgraphExec_st : CUevent_st {};

static void append(cudaStream_t stream, std::function<void(bool)> work) {
  if (runs_nothing()) work = nullptr;
  stream->last = std::make_shared<Item>(Item{std::move(work), {stream->last}, stream->is_capturing()});
}

void cnnbench::emulator::enqueue(cudaStream_t stream, std::function<void(bool)> work) {
  count_one(tally.launches);
  append(stream, std::move(work));
}

const Tally* emulated_tally() { return &tally; }

void enqueue_all_reduce(cudaStream_t stream, std::function<void(bool)> work) {
  const int count = stream->is_capturing() ? 0 : 1;
  all_reduces_under_way += count;
  enqueue(stream, [count, work = std::move(work)](bool backwards) {
    work(backwards);
    all_reduces_under_way -= count;
  });
}

bool cnnbench::emulator::is_all_reduce_under_way() { return all_reduces_under_way > 0; }
std::string cnnbench::emulator::gpu_name() { return name_of_gpu(current_device); }

bool cnnbench::emulator::is_device_memory(const void* start, size_t bytes) {
  return lies_in(allocations, start, bytes);
}

void cnnbench::cuda::queue_blocks(cudaStream_t stream, int64_t blocks, std::function<void(int64_t, bool)> run_block) {
  enqueue(stream, [blocks, run_block = std::move(run_block)](bool backwards) {
    const auto run_part = [&](Part part) {
      for (int64_t i = part.begin; i < part.end; ++i) run_block(backwards ? blocks - 1 - i : i, backwards);
    };
    blocks < 64 ? run_part({0, 0, blocks}) : parallel_for(blocks, run_part);
  });
}

cudaError_t cudaGetLastError() { return cudaSuccess; }
const char* cudaGetErrorName(cudaError_t /*error*/) { return "emulated"; }
const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorInvalidValue ? "invalid argument" : "not allowed in a capture";
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = setting("EMULATED_GPU", "") == "old driver" ? 12040 : CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  const std::string gpu = setting("EMULATED_GPU", "");
  *count = gpu_count();
  return gpu == "none" ? cudaErrorNoDevice : gpu == "old driver" ? cudaErrorInsufficientDriver : cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  current_device = device;
  return device < gpu_count() ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  const std::string gpu = name_of_gpu(device);
  ("Emulated " + gpu).copy(properties->name, sizeof(properties->name) - 1);
  const nlohmann::json profile = gpu == "V100"
                                     ? nlohmann::json{{"deviceVer", 700}}
                                     : nlohmann::json::parse(cnnbench::read_file(PROFILES "/" + gpu + ".json"));
  const int version = profile.at("deviceVer");
  properties->sharedMemPerBlockOptin = profile.value("maxSharedMemoryPerBlockOptin", 0);
  properties->major = version / 100;
  properties->minor = version / 10 % 10;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetPCIBusId(char* address, int length, int device) {
  std::snprintf(address, length, "0000:%02X:00.0", device + 1);
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *total = total_memory();
  *free = free_memory();
  return cudaSuccess;
}

cudaError_t cudaMallocHost(void** memory, size_t bytes) { return allocate(pinned_allocations, memory, bytes); }
cudaError_t cudaFreeHost(void* memory) { return release(pinned_allocations, memory); }

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  const std::string fault = bytes >= (256 << 20) ? setting("EMULATED_FAULT", "") : "";
  if (fault == "killed_by_large_buffer") std::raise(SIGKILL);
  const bool fits = bytes <= free_memory() && fault != "no_large_buffer";
  return fits ? allocate(allocations, memory, bytes) : cudaErrorMemoryAllocation;
}

cudaError_t cudaFree(void* memory) { return release(allocations, memory); }

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  if (is_device_memory(to, bytes) != (kind != cudaMemcpyDeviceToHost) ||
      is_device_memory(from, bytes) != (kind != cudaMemcpyHostToDevice))
    return cudaErrorInvalidValue;
  if (kind != cudaMemcpyDeviceToDevice &&
      !lies_in(pinned_allocations, kind == cudaMemcpyDeviceToHost ? to : from, bytes))
    count_one(tally.blocking_calls);
  append(stream, [=](bool) { std::memcpy(to, from, bytes); });
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* memory, int value, size_t bytes, cudaStream_t stream) {
  if (!is_device_memory(memory, bytes)) return cudaErrorInvalidValue;
  append(stream, [=](bool) { std::memset(memory, value, bytes); });
  return cudaSuccess;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  count_one(tally.blocking_calls);
  append(stream, [=](bool) { function(data); });
  return cudaSuccess;
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  *least = *greatest = 0;
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned /*flags*/, int /*priority*/) {
  *stream = new CUstream_st;
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  *event = new CUevent_st{.seconds = flags == cudaEventDisableTiming ? nullptr : std::make_shared<double>()};
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  if (event->seconds) append(stream, [seconds = event->seconds](bool) { *seconds = cnnbench::seconds_now(); });
  event->item = stream->last;
  event->replays_before = own_replays;
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  if (!capturing.empty()) return cudaErrorStreamCaptureUnsupported;
  count_one(own_replays > event->replays_before ? tally.waits_with_work_queued : tally.blocking_calls);
  finish(event->item);
  return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  for (const CUevent_st* event : {start, end}) {
    if (!event->seconds || !event->item || event->item->work) return cudaErrorInvalidValue;
  }
  *milliseconds = 1e3 * (*end->seconds - *start->seconds);
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  const bool is_captured = event->item && event->item->is_captured;
  if (is_captured ? capturing.empty() : stream->is_capturing()) return cudaErrorStreamCaptureIsolation;
  if (is_captured && !stream->is_capturing()) {
    capturing.push_back(stream);
    stream->before_capture = std::exchange(stream->last, nullptr);
  }
  stream->last = std::make_shared<Item>(Item{nullptr, {stream->last, event->item}, is_captured});
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  if (!capturing.empty()) return cudaErrorStreamCaptureUnsupported;
  count_one(tally.blocking_calls);
  finish(stream->last);
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  capturing = {stream};
  stream->before_capture = std::exchange(stream->last, std::make_shared<Item>(Item{.is_captured = true}));
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const std::shared_ptr<Item> last = stream->last;
  std::set<const Item*> joined;
  visit(last, false, joined, [](Item&) {});
  bool all_joined = true;
  for (CUstream_st* member : std::exchange(capturing, {}))
    all_joined &= joined.contains(std::exchange(member->last, member->before_capture).get());
  if (all_joined) *graph = new CUgraph_st{{last}};
  return all_joined ? cudaSuccess : cudaErrorStreamCaptureUnjoined;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* ready, cudaGraph_t graph, unsigned long long /*flags*/) {
  *ready = new CUgraphExec_st{{graph->item}};
  return cudaSuccess;
}

cudaError_t cudaGraphUpload(cudaGraphExec_t /*graph*/, cudaStream_t /*stream*/) { return cudaSuccess; }

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
  ++own_replays;
  append(stream, [last = graph->item](bool) {
    std::set<const Item*> seen;
    visit(last, true, seen, [](Item& item) {
      if (item.work) item.work(true);
    });
  });
  last_replay = stream->last;
  return cudaSuccess;
}

template <class T>
static cudaError_t destroy(T* object) {
  delete object;
  return cudaSuccess;
}
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return destroy(stream); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return destroy(event); }
cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return destroy(graph); }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) { return destroy(graph); }
// NOLINTEND(readability-identifier-naming)
