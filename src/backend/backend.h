#pragma once

// A Backend is one open device, and a set of kernels for it.

#include "backend/collective.h"
#include "backend/mailbox.h"
#include "device/staging.h"

namespace cnnbench {

enum class KernelSet {
  kTuned,      // Fused ops, our own kernels, and the fastest candidate for each op.
  kLibrary,    // The vendor's library op by op, with its first choice of algorithm.
  kReference,  // Plain loops in double precision, which all others are tested against.
};
inline constexpr std::array<std::string_view, 3> kKernelSetNames{"tuned", "library", "reference"};
inline std::string_view format_as(KernelSet kernels) { return kKernelSetNames[static_cast<size_t>(kernels)]; }

// Device memory. Only the back end and its kernels may look inside.
using Buffer = std::shared_ptr<std::byte>;

struct Program;

class Backend {
 public:
  virtual ~Backend() = default;

  // Gives the calling thread this back end's thread count and engine. Compiling and running call it first, so a kernel
  // always runs as it was planned, whatever other back ends the thread has used.
  virtual void activate() const {}

  // The device, thread count and library versions: all that the speed of a kernel depends on.
  virtual std::map<std::string, std::string> facts() const = 0;
  // It is false where values of this type are stored as such but computed in fp32.
  virtual bool has_arithmetic_for(DType dtype) const = 0;
  // Measures the operations a second that the device does in this type from registers, if the back end knows how.
  virtual std::optional<double> measure_register_flops(DType /*dtype*/) const { return std::nullopt; }

  virtual bool wants_fusion() const = 0;
  // True if a batch norm's two passes are as fast apart as together.
  virtual bool wants_split_norms() const { return false; }
  // Returns the slowdown factor that a few ops may take for a rewrite that saves memory.
  virtual double allowance_for_memory() const { return 1; }
  // Returns the back end's own kernels. The first that can be made is the default, and the tuner compares the results
  // of the others with it. Call candidates_for(), which also knows the ops that have none.
  virtual std::vector<Candidate> candidates(const OpSignature& signature) const = 0;

  virtual int64_t available_bytes() const = 0;
  // The memory that a run needs beside its tensors: code, libraries, generated kernels and thread stacks.
  virtual int64_t overhead_bytes() const = 0;
  virtual int64_t peak_bytes() const = 0;
  // The memory is zeroed, and ready for use at full speed.
  virtual Buffer allocate(int64_t bytes) = 0;
  // Does the same for a work space that `program` uses most.
  virtual Buffer allocate_workspace(int64_t bytes, const Program& /*program*/) { return allocate(bytes); }
  // These three copies are synchronous.
  virtual void upload(void* device, const void* host, int64_t bytes) = 0;
  virtual void download(void* host, const void* device, int64_t bytes) = 0;
  virtual void copy(void* device, const void* from_device, int64_t bytes) {
    std::vector<std::byte> host(bytes);
    download(host.data(), from_device, bytes);
    upload(device, host.data(), bytes);
  }
  // Returns null where the device is the host.
  virtual std::unique_ptr<Staging> make_staging(int64_t /*bytes*/) { return nullptr; }
  // `bytes` is the most that a step posts, or fetches. By default, the copies are synchronous.
  virtual std::unique_ptr<Mailbox> make_mailbox(int64_t bytes);
  // Returns a task that writes the time at which it runs, as a double in seconds. Only differences mean anything.
  virtual Task note_time(void* device);
  // Whether the host's threads can work on its memory.
  virtual bool is_host() const { return true; }

  // The device's own library for sums over replicas. All replicas must call make_collective at once.
  enum class CollectiveLibrary { kNone, kMissing, kLoaded };
  virtual CollectiveLibrary collective_library() const { return CollectiveLibrary::kNone; }
  virtual std::unique_ptr<Collective> make_collective(const Membership& /*membership*/) { return nullptr; }

  virtual Stream& stream(Lane lane) = 0;
  // Whether it pays to replay work rather than queue it launch by launch.
  virtual bool can_record() const { return false; }
  // Records `work` without running it, and returns a function that replays it. Its launches must have run before.
  virtual Work record(const Work& work) { return work; }

  // The kernel of AllReduce. A program that is compiled while this is null gives a plan, but cannot run.
  Collective* collective = nullptr;
};

// The back end keeps the thread count that the calling thread has now.
std::unique_ptr<Backend> make_cpu_backend(KernelSet kernels);

}  // namespace cnnbench
