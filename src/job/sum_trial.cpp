#include "job/sum_trial.h"

#include <array>

#include "base/stopwatch.h"

namespace cnnbench {
namespace {

// The terms are small integers, so their sum is exact in any order.
float term_of(int rank, int64_t index) { return (index + rank) % 251 + 1; }

int64_t count_wrong(std::span<const float> sums, int ranks) {
  std::array<float, 251> expected{};
  for (size_t i = 0; i < expected.size(); ++i) {
    for (int rank = 0; rank < ranks; ++rank) expected[i] += term_of(rank, i);
  }
  int64_t wrong = 0;
  for (size_t i = 0; i < sums.size(); ++i) wrong += sums[i] != expected[i % expected.size()] ? 1 : 0;
  return wrong;
}

}  // namespace

SumTrial try_sum(Team& team, Backend& backend, Collective& collective, int64_t bytes, int repeats) {
  std::vector<float> values(bytes / sizeof(float));
  for (size_t i = 0; i < values.size(); ++i) values[i] = term_of(team.rank(), i);
  const Buffer buffer = backend.allocate(bytes);
  const Task task = collective.all_reduce(buffer.get(), {DType::kF32, {std::ssize(values)}});
  Stream& stream = backend.stream(Lane::kTransfer);
  backend.upload(buffer.get(), values.data(), bytes);
  task(stream);
  stream.synchronize();
  backend.download(values.data(), buffer.get(), bytes);
  const int64_t wrong = count_wrong(values, team.size());

  team.meet();
  const Stopwatch stopwatch;
  for (int i = 0; i < repeats; ++i) task(stream);
  stream.synchronize();
  SumTrial all{};
  for (const SumTrial& own : team.gather_values(SumTrial{stopwatch.seconds() / repeats, wrong}))
    all = {all.seconds + own.seconds / team.size(), all.wrong + own.wrong};
  return all;
}

}  // namespace cnnbench
