#pragma once

// Declares the collective operations between the replicas of a job.

#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include <nlohmann/json.hpp>

namespace cnnbench {

// A Team is one member's handle on a group. All members make the same calls in the same order, one at a time, and each
// call returns once all have made it. No call fails: a fault ends the whole job instead.
class Team {
 public:
  virtual ~Team() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  // Returns each member's bytes, by rank.
  virtual std::vector<std::string> gather(std::string mine) = 0;
  // All-reduces the values in place. All members get bit-identical results.
  virtual void sum(std::span<float> values) = 0;

  bool is_first() const { return rank() == 0; }
  void meet() { gather({}); }

  // Returns each member's value, by rank. T is trivially copyable, or has conversions to and from nlohmann::json. Those
  // travel as CBOR, so their strings need not be UTF-8.
  template <class T>
  std::vector<T> gather_values(const T& mine) {
    std::vector<T> values;
    if constexpr (std::is_trivially_copyable_v<T>) {
      for (const std::string& bytes : gather({reinterpret_cast<const char*>(&mine), sizeof(T)}))
        std::memcpy(&values.emplace_back(), bytes.data(), std::min(bytes.size(), sizeof(T)));
    } else {
      std::string cbor;
      nlohmann::json::to_cbor(nlohmann::json(mine), cbor);
      for (const std::string& bytes : gather(std::move(cbor)))
        values.push_back(nlohmann::json::from_cbor(bytes).get<T>());
    }
    return values;
  }
};

// The team of all processes of a job.
class Interconnect : public Team {
 public:
  // Returns the name of the communication library.
  virtual std::string name() const = 0;
  // This is a process's last call in a job that succeeded.
  virtual void leave() = 0;
  // Prints the cause, and ends every process with status 1.
  [[noreturn]] virtual void fail(const std::string& cause) = 0;

  // Returns a team of this process and `partner`, which makes the same call. All processes must call meet() before
  // either of the two joins another pair.
  virtual std::unique_ptr<Team> pair_with(int partner) = 0;

  // If the job has servers, returns a team of this process alone. Its sum() adds to totals that the servers keep for
  // the whole job, and returns those totals. It waits for no other process.
  virtual Team* running_totals() { return nullptr; }
  // Sends a line of the log to the controller, if there is one.
  virtual void relay(std::string_view /*line*/) {}
};

}  // namespace cnnbench
