#include "support/jobs.h"

#include <csignal>
#include <thread>

#include <fmt/ranges.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "formats/safetensors.h"

namespace cnnbench {
namespace {

Outcome require_success(Outcome outcome) {
  if (outcome.status != 0) throw std::runtime_error(fmt::format("status {}: {}", outcome.status, outcome.err));
  return outcome;
}

}  // namespace

Process::Process(const std::string& arguments, const std::string& prefix) {
  for (const char* stream : {"out", "err"}) write_file(folder_ / stream, "");
  std::string shell = "/bin/sh", option = "-c";
  std::string command = fmt::format("exec env CUDA_VISIBLE_DEVICES= {} '{}' {} >>'{}' 2>'{}'", prefix, PROGRAM,
                                    arguments, (folder_ / "out").string(), (folder_ / "err").string());
  char* words[] = {shell.data(), option.data(), command.data(), nullptr};
  if (posix_spawn(&id_, words[0], nullptr, nullptr, words, environ) != 0) throw std::runtime_error("no shell");
}

Process::~Process() {
  if (!is_running()) return;
  send(SIGKILL);
  waitpid(id_, nullptr, 0);
}

void Process::send(int signal) const { kill(id_, signal); }

bool Process::is_running() {
  int status = 0;
  if (!status_ && waitpid(id_, &status, WNOHANG) == id_) status_ = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  return !status_;
}

void Process::await(const char* stream, std::string_view text) {
  for (bool was_running = true; read_file(folder_ / stream).find(text) == std::string::npos;) {
    if (!was_running) throw std::runtime_error(fmt::format("it ended before '{}': {}", text, finish().err));
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    was_running = is_running();
  }
}

Outcome Process::finish() {
  while (is_running()) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  return {status_.value_or(-1), read_file(folder_ / "out"), read_file(folder_ / "err")};
}

Outcome run_cluster(int servers, int workers, const std::string& flags) {
  const HostLists lists(servers, workers);
  std::deque<Process> others;
  for (int index = workers - 1; index > 0; --index) others.emplace_back(flags + lists.flags("worker", index));
  Process first(flags + lists.flags("worker", 0));
  for (int index = 0; index < servers; ++index) others.emplace_back(flags + lists.flags("ps", index));
  Outcome outcome = require_success(first.finish());
  for (Process& other : others) require_success(other.finish());
  return outcome;
}

Outcome run_ranks(int ranks, const std::string& flags) {
  return require_success(Process(fmt::format("launch -np {} {}", ranks, flags)).finish());
}

double largest_difference(const std::filesystem::path& first, const std::filesystem::path& second) {
  const SafetensorsFile one(first), other(second);
  double largest = 0;
  for (const auto& [name, entry] : one.tensors()) {
    if (name.find("moving_") != std::string::npos) continue;
    const std::vector<float> these = one.read_floats(name), those = other.read_floats(name);
    for (size_t i = 0; i < these.size(); ++i) {
      const double difference = std::abs(these[i] - those.at(i));
      if (!(difference <= largest)) largest = std::isnan(difference) ? INFINITY : difference;
    }
  }
  return largest;
}

}  // namespace cnnbench
