#include "backend/executor.h"

namespace cnnbench {

Executor::Executor(Backend& backend, Program program, const Store& store, Buffer workspace)
    : backend_(&backend), program_(std::move(program)), workspace_(std::move(workspace)) {
  const auto resolve = [&](const Address& address) -> void* {
    return (address.space == Address::Space::kStore ? store.data() : workspace_.get()) + address.offset;
  };
  for (const Launch& launch : program_.launches) {
    if (launch.scratch.bytes < launch.kernel.scratch_bytes)
      throw std::logic_error(fmt::format("{} in {} lacks its scratch space", launch.op_type, launch.layer));
    Operands operands{.scratch = resolve(launch.scratch)};
    for (const Address& input : launch.inputs) operands.inputs.push_back(resolve(input));
    for (const Address& output : launch.outputs) operands.outputs.push_back(resolve(output));
    tasks_.push_back(launch.kernel.bind(operands));
  }
}

void Executor::launch(int index, const Work* before, const Work* after) {
  const Launch& launch = program_.launches[index];
  Stream& stream = backend_->stream(launch.lane);
  for (const int event : launch.waits) {
    // A step starts after the prologue has ended, and a recording cannot refer to what lies outside it.
    if (event >= program_.prologue || index < program_.prologue) stream.wait(event);
  }
  if (before != nullptr) stream.call(*before);
  tasks_[index](stream);
  if (after != nullptr) stream.call(*after);
  if (launch.signals) stream.signal(index);
}

void Executor::queue(int begin, int end) {
  for (int index = begin; index < end; ++index) launch(index);
}

void Executor::synchronize() {
  for (int lane = 0; lane < kLaneCount; ++lane) backend_->stream(Lane{lane}).synchronize();
}

void Executor::record_once() {
  if (!replay_ && backend_->can_record() && program_.is_recordable)
    replay_ = backend_->record([&] { queue(program_.prologue, tasks_.size()); });
}

void Executor::prepare() {
  queue(0, program_.prologue);
  synchronize();
}

void Executor::load_kernels() {
  for (size_t index = 0; index < tasks_.size(); ++index) {
    if (program_.launches[index].lane != Lane::kTransfer) tasks_[index](backend_->stream(Lane::kMain));
  }
  synchronize();
}

void Executor::run() {
  replay_ ? replay_() : queue(program_.prologue, tasks_.size());
  synchronize();
  record_once();
}

std::vector<double> Executor::run_timed() {
  std::vector<double> seconds(tasks_.size());
  for (int index = program_.prologue; index < std::ssize(tasks_); ++index) {
    const Stopwatch stopwatch;
    launch(index);
    backend_->stream(program_.launches[index].lane).synchronize();
    seconds[index] = stopwatch.seconds();
  }
  record_once();
  return seconds;
}

std::vector<Interval> Executor::run_traced() {
  std::vector<Interval> times(tasks_.size());
  std::vector<Work> starts, ends;
  for (Interval& time : times) {
    starts.emplace_back([&time] { time.start = seconds_now(); });
    ends.emplace_back([&time] { time.end = seconds_now(); });
  }
  for (int index = program_.prologue; index < std::ssize(tasks_); ++index) launch(index, &starts[index], &ends[index]);
  synchronize();
  record_once();
  return times;
}

}  // namespace cnnbench
