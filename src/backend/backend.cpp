#include "backend/backend.h"

#include <utility>

#include "base/stopwatch.h"

namespace cnnbench {
namespace {

// Each of its copies is done when it returns.
class BlockingMailbox : public Mailbox {
 public:
  explicit BlockingMailbox(Backend& backend) : backend_(&backend) {}

  void post(void* device, const void* host, int64_t bytes) override {
    if (!std::exchange(is_open_, true)) stopwatch_ = {};
    backend_->upload(device, host, bytes);
  }
  void fetch(void* host, const void* device, int64_t bytes) override { backend_->download(host, device, bytes); }
  void close() override { seconds_ = std::exchange(is_open_, false) ? stopwatch_.seconds() : 0; }
  DeviceTimes collect() override { return {.work = seconds_}; }

 private:
  Backend* backend_;
  bool is_open_ = false;
  Stopwatch stopwatch_;
  double seconds_ = 0;
};

}  // namespace

std::unique_ptr<Mailbox> Backend::make_mailbox(int64_t /*bytes*/) { return std::make_unique<BlockingMailbox>(*this); }

Task Backend::note_time(void* device) {
  const auto note = std::make_shared<const Work>([this, device] {
    const double now = seconds_now();
    upload(device, &now, sizeof(now));
  });
  return [note](Stream& stream) { stream.call(*note); };
}

}  // namespace cnnbench
