#include "job/collectives.h"

#include <algorithm>

#include "base/error.h"

namespace cnnbench {
namespace {

class HostCollective : public Collective {
 public:
  HostCollective(Team& team, std::string name) : team_(&team), name_(std::move(name)) {}

  std::string name() const override { return name_; }

  Task all_reduce(void* data, const TensorType& type) override {
    const auto work = std::make_shared<const Work>(on_host(data, type));
    return [work](Stream& stream) { stream.call(*work); };
  }

 protected:
  Work on_host(void* data, const TensorType& type) {
    const size_t count = type.elements();
    if (type.dtype == DType::kF32) return [=, this] { team_->sum({static_cast<float*>(data), count}); };
    widened_.resize(std::max(widened_.size(), count));
    return [=, this] {
      const std::span values(widened_.data(), count);
      load_elements(type.dtype, data, values);
      team_->sum(values);
      store_elements(type.dtype, values, data);
    };
  }

 private:
  Team* team_;
  std::string name_;
  std::vector<float> widened_;
};

// Stages the data through host memory, for a device that is not the host.
class StagedCollective : public HostCollective {
 public:
  StagedCollective(Team& team, const std::string& name, Backend& backend)
      : HostCollective(team, name + " through the host's memory"), backend_(&backend) {}

  bool is_queued() const override { return false; }

  Task all_reduce(void* data, const TensorType& type) override {
    const auto copy = std::make_shared<std::vector<float>>(divide_up(type.bytes(), sizeof(float)));
    return [this, data, copy, bytes = type.bytes(), reduce_copy = on_host(copy->data(), type)](Stream& stream) {
      stream.synchronize();
      backend_->download(copy->data(), data, bytes);
      reduce_copy();
      backend_->upload(data, copy->data(), bytes);
    };
  }

 private:
  Backend* backend_;
};

}  // namespace

std::unique_ptr<Collective> make_collective(const Replica& replica, Backend& backend, bool allows_library) {
  Team& team = replica.in_step;
  const bool is_local = replica.interconnect == nullptr || replica.totals != nullptr;
  const std::string name = is_local ? "shared memory" : replica.interconnect->name();
  if (backend.is_host()) return std::make_unique<HostCollective>(team, name);
  if (allows_library) {
    using enum Backend::CollectiveLibrary;
    const auto libraries = team.gather_values(backend.collective_library());
    const auto share = [&](std::string text) { return team.gather(std::move(text))[0]; };
    const auto lacking = std::ranges::find_if(libraries, [](auto library) { return library != kLoaded; });
    if (lacking == libraries.end()) return backend.make_collective({team.rank(), team.size(), share});
    if (*lacking == kMissing) {
      print_notice(
          fmt::format("warning: rank {} has no NCCL (libnccl.so.2), so gradients go through the hosts' memory, which "
                      "is far slower.",
                      lacking - libraries.begin()));
    }
  }
  return std::make_unique<StagedCollective>(team, name, backend);
}

}  // namespace cnnbench
