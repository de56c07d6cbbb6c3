#include "backend/executor.h"

#include <cstddef>
#include <ranges>

namespace cnnbench {

Executor::Executor(Backend& backend, Program program, const Store& store, Buffer workspace)
    : backend_(&backend),
      program_(std::move(program)),
      workspace_(std::move(workspace)),
      is_recordable_(backend.can_record()) {
  backend.activate();
  tasks_ = program_.bind([&](const Address& address) {
    return (address.space == Address::Space::kStore ? store.data() : workspace_.get()) + address.offset;
  });
  const std::vector<Launch>& launches = program_.launches;
  const auto last = std::find_if(launches.rbegin(), launches.rend(), [](auto& l) { return l.kernel.is_all_reduce; });
  if (last == launches.rend()) return;
  is_recordable_ = is_recordable_ && last->lane == Lane::kTransfer;
  const auto reads_sum = [&](const Launch& launch) {
    return std::ranges::any_of(launch.inputs, [&](const Address& input) { return overlap(input, last->outputs[0]); });
  };
  wait_.before = std::find_if(last.base(), launches.end(), reads_sum) - launches.begin();
  wait_.after =
      launches.rend() - std::ranges::find(launches | std::views::reverse, Stage::kGradients, &Launch::stage) - 1;
  wait_.interval = backend.allocate(sizeof(Interval));
  wait_.note_start = backend.note_time(wait_.interval.get() + offsetof(Interval, start));
  wait_.note_end = backend.note_time(wait_.interval.get() + offsetof(Interval, end));
}

void Executor::fetch_wait(Mailbox& mailbox, Interval& wait) const {
  if (wait_.interval) mailbox.fetch(&wait, wait_.interval.get(), sizeof(wait));
}

void Executor::launch(int index, const Task& task) {
  const Launch& launch = program_.launches[index];
  Stream& stream = backend_->stream(launch.lane);
  for (const int event : launch.waits) {
    // A step starts after the prologue has ended, and a recording cannot wait for an event outside itself.
    if (event >= program_.prologue || index < program_.prologue) stream.wait(event);
  }
  if (index == wait_.before) wait_.note_end(stream);
  task(stream);
  if (index == wait_.after) wait_.note_start(backend_->stream(Lane::kMain));
  if (launch.signals) stream.signal(index);
}

void Executor::queue(int begin, int end) {
  backend_->activate();
  for (int index = begin; index < end; ++index) launch(index, tasks_[index]);
}

void Executor::synchronize() {
  for (int lane = 0; lane < kLaneCount; ++lane) backend_->stream(Lane{lane}).synchronize();
}

void Executor::record_once() {
  if (!replay_ && is_recordable_) replay_ = backend_->record([&] { queue(program_.prologue, tasks_.size()); });
}

void Executor::prepare() {
  queue(0, program_.prologue);
  synchronize();
}

void Executor::load_kernels() {
  backend_->activate();
  for (size_t index = 0; index < tasks_.size(); ++index) {
    if (!program_.launches[index].kernel.is_all_reduce) tasks_[index](backend_->stream(Lane::kMain));
  }
  if (wait_.interval) wait_.note_start(backend_->stream(Lane::kMain));
  synchronize();
}

void Executor::start() {
  if (replay_) return replay_();
  queue(program_.prologue, tasks_.size());
  synchronize();
  record_once();
}

void Executor::run() {
  start();
  synchronize();
}

// Skipped launches still wait and signal, because a later launch may rely on their waits.
void Executor::run(Stage stage) {
  backend_->activate();
  const Task skip = [](Stream&) {};
  for (int index = program_.prologue; index < std::ssize(tasks_); ++index)
    launch(index, program_.launches[index].stage == stage ? tasks_[index] : skip);
  synchronize();
}

std::vector<double> Executor::run_timed() {
  backend_->activate();
  std::vector<double> seconds(tasks_.size());
  synchronize();  // The first launch must not be charged with the copies of the step's inputs.
  for (int index = program_.prologue; index < std::ssize(tasks_); ++index) {
    const Stopwatch stopwatch;
    launch(index, tasks_[index]);
    backend_->stream(program_.launches[index].lane).synchronize();
    seconds[index] = stopwatch.seconds();
  }
  record_once();
  return seconds;
}

std::vector<Interval> Executor::run_traced() {
  backend_->activate();
  std::vector<Interval> times(tasks_.size());
  std::vector<Work> starts, ends;
  for (Interval& time : times) {
    starts.emplace_back([&time] { time.start = seconds_now(); });
    ends.emplace_back([&time] { time.end = seconds_now(); });
  }
  for (int index = program_.prologue; index < std::ssize(tasks_); ++index) {
    launch(index, [&](Stream& stream) {
      stream.call(starts[index]);
      tasks_[index](stream);
      stream.call(ends[index]);
    });
  }
  synchronize();
  record_once();
  return times;
}

}  // namespace cnnbench
