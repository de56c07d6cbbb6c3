#pragma once

#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

namespace cnnbench {

// One member's end of a group. All members make the same calls in the same order, one at a time, and each call returns
// once all have made it. None fails: a fault ends the whole job instead.
class Team {
 public:
  virtual ~Team() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  // What each member gave, by rank.
  virtual std::vector<std::string> gather(std::string mine) = 0;
  // In place. All members get the same bits.
  virtual void sum(std::span<float> values) = 0;

  bool is_first() const { return rank() == 0; }
  void meet() { gather({}); }

  template <class T>
    requires std::is_trivially_copyable_v<T>
  std::vector<T> gather_values(const T& mine) {
    std::vector<T> values;
    for (const std::string& bytes : gather({reinterpret_cast<const char*>(&mine), sizeof(T)}))
      std::memcpy(&values.emplace_back(), bytes.data(), std::min(bytes.size(), sizeof(T)));
    return values;
  }
};

// The processes of a job.
class Interconnect : public Team {
 public:
  // Of the library that carries it.
  virtual std::string name() const = 0;
  // This process's last call, at the end of a job that went well.
  virtual void leave() = 0;
  // Prints the cause, and ends every process with status 1.
  [[noreturn]] virtual void fail(const std::string& cause) = 0;

  // A team of this process and one other, which makes the same call. All must meet before either joins another pair.
  virtual std::unique_ptr<Team> pair_with(int partner) = 0;

  // Where there are servers: a team of this process alone, whose sum() adds to totals that the servers keep for the
  // whole job, and gives those. It waits for no other process.
  virtual Team* running_totals() { return nullptr; }
  // Where there is a controller: gives it a line of the log.
  virtual void relay(std::string_view /*line*/) {}
};

}  // namespace cnnbench
