#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backend/collective.h"
#include "base/staging.h"

namespace cnnbench {

enum class KernelSet {
  kTuned,      // Fused ops, our own kernels, and the fastest candidate for each region.
  kLibrary,    // The vendor's library op by op, with its first choice of algorithm.
  kReference,  // Plain loops in double precision: the oracle for all others.
};

// Device memory. Only the back end and its kernels may look inside.
using Buffer = std::shared_ptr<std::byte>;

// A device, and a set of kernels for it.
class Backend {
 public:
  virtual ~Backend() = default;

  // The device, thread count and library versions: all that the speed of a kernel depends on.
  virtual std::map<std::string, std::string> facts() const = 0;
  // False where values of this type are stored as such but computed in fp32.
  virtual bool has_arithmetic_for(DType dtype) const = 0;
  // Measures the operations a second that the device does in this type from registers, if the back end knows how.
  virtual std::optional<double> measure_register_flops(DType /*dtype*/) const { return std::nullopt; }

  virtual bool wants_fusion() const = 0;
  // How many times slower a few ops may run for the sake of a rewrite that saves memory.
  virtual double allowance_for_memory() const { return 1; }
  // The first that can be made is the default, and the result that the tuner holds the others to.
  // Only the ops that a rewrite brings in may have none.
  virtual std::vector<Candidate> candidates(const Region& region) const = 0;

  virtual int64_t available_bytes() const = 0;
  // What a run needs of those beside its tensors: code, libraries, generated kernels and thread stacks.
  virtual int64_t overhead_bytes() const = 0;
  virtual int64_t peak_bytes() const = 0;
  // Zeroed, and ready for use at full speed.
  virtual Buffer allocate(int64_t bytes) = 0;
  // These three are finished on return.
  virtual void upload(void* device, const void* host, int64_t bytes) = 0;
  virtual void download(void* host, const void* device, int64_t bytes) = 0;
  virtual void copy(void* device, const void* from_device, int64_t bytes) {
    std::vector<std::byte> host(bytes);
    download(host.data(), from_device, bytes);
    upload(device, host.data(), bytes);
  }
  // Null where the device is the host.
  virtual std::unique_ptr<Staging> make_staging(int64_t /*bytes*/) { return nullptr; }

  // Whether the host's threads can work on its memory.
  virtual bool is_host() const { return true; }
  // The device's own library for sums over replicas. All of them must make theirs at once.
  virtual bool has_collective() const { return false; }
  virtual std::unique_ptr<Collective> make_collective(const Membership& /*membership*/) { return nullptr; }

  virtual Stream& stream(Lane lane) = 0;
  // Whether it pays to replay work rather than queue it launch by launch.
  virtual bool can_record() const { return false; }
  // Runs nothing, and returns what queues the same launches at once. They must have run before.
  virtual Work record(const Work& work) { return work; }
};

// Call set_thread_count first: kernels are planned for the number of threads.
std::unique_ptr<Backend> make_cpu_backend(KernelSet kernels);

}  // namespace cnnbench
