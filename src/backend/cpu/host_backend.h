#pragma once

// The CPU with only our own kernels. The usual back end adds oneDNN's to it.

#include "backend/backend.h"
#include "backend/cpu/streams.h"
#include "base/parallel.h"

namespace cnnbench::cpu {

class HostBackend : public Backend {
 public:
  explicit HostBackend(KernelSet kernels) : kernels_(kernels) {}

  void activate() const override { set_thread_count(threads_); }
  std::map<std::string, std::string> facts() const override;
  bool has_arithmetic_for(DType dtype) const override;

  bool wants_fusion() const override { return kernels_ == KernelSet::kTuned; }
  // Those ops are a small part of a step, and their rewrites save a tenth of its memory.
  double allowance_for_memory() const override { return 1.1; }
  std::vector<Candidate> candidates(const OpSignature& signature) const override;

  int64_t available_bytes() const override;
  int64_t overhead_bytes() const override { return int64_t{48} << 20; }
  int64_t peak_bytes() const override;
  Buffer allocate(int64_t bytes) override;
  Buffer allocate_workspace(int64_t bytes, const Program& program) override;
  void upload(void* device, const void* host, int64_t bytes) override { copy(device, host, bytes); }
  void download(void* host, const void* device, int64_t bytes) override { copy(host, device, bytes); }
  void copy(void* to, const void* from, int64_t bytes) override;
  Stream& stream(Lane lane) override { return lane == Lane::kTransfer ? static_cast<Stream&>(transfer_) : compute_; }

 protected:
  virtual std::vector<Candidate> library_candidates(const OpSignature& /*signature*/) const { return {}; }
  virtual std::vector<Candidate> library_int8_candidates(const OpSignature& /*signature*/) const { return {}; }

 private:
  std::vector<Candidate> own_candidates(const OpSignature& signature) const;

  KernelSet kernels_;
  int threads_ = thread_count();
  TransferStream transfer_;
  ComputeStream compute_{transfer_};
};

}  // namespace cnnbench::cpu
