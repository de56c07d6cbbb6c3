#include "comm/mpi/mpi_team.h"

#include <algorithm>
#include <thread>

#include "base/stopwatch.h"
#include "base/tensor_type.h"

// MPI's errors are fatal by default, so return codes are not checked.
namespace cnnbench {
namespace {

constexpr int kRingTag = 1;  // Open MPI makes a pair's communicator with messages of tag 0.

// MPI_Wait would spin on a core that the backward pass needs. A slow poll means that data has moved. For a small
// message some spinning pays, because a sleep would take longer than the transfer.
void await(MPI_Request& request, bool is_small = true) {
  constexpr double kBusyPollSeconds = 10e-6;
  const double spin_seconds = is_small ? 500e-6 : 30e-6;
  Stopwatch since_progress;
  for (int is_done = 0; is_done == 0;) {
    if (since_progress.seconds() > spin_seconds) std::this_thread::sleep_for(std::chrono::microseconds(200));
    const Stopwatch poll;
    MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    if (poll.seconds() > kBusyPollSeconds) since_progress = {};
  }
}

std::span<float> even_part(std::span<float> whole, size_t index, size_t parts) {
  return whole.first(whole.size() * (index + 1) / parts).subspan(whole.size() * index / parts);
}

}  // namespace

MpiTeam::MpiTeam(MPI_Comm members) : members_(members) {
  MPI_Comm_rank(members_, &rank_);
  MPI_Comm_size(members_, &size_);
}

MpiTeam::~MpiTeam() {
  if (members_ != MPI_COMM_WORLD) MPI_Comm_free(&members_);
}

std::vector<std::string> MpiTeam::gather(std::string mine) {
  const int size = mine.size();
  std::vector<int> sizes(size_), starts(size_);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallgather(&size, 1, MPI_INT, sizes.data(), 1, MPI_INT, members_, &request);
  await(request);
  std::exclusive_scan(sizes.begin(), sizes.end(), starts.begin(), 0);
  std::string all(starts.back() + sizes.back(), '\0');
  if (!all.empty()) {
    MPI_Iallgatherv(mine.data(), size, MPI_BYTE, all.data(), sizes.data(), starts.data(), MPI_BYTE, members_, &request);
    await(request);
  }
  std::vector<std::string> texts(size_);
  for (int rank = 0; rank < size_; ++rank) texts[rank] = all.substr(starts[rank], sizes[rank]);
  return texts;
}

// Open MPI's non-blocking all-reduce uses a tree if it is in place or has fewer than four ranks, and a tree moves
// several times more bytes than needed. So large sums use our own ring. If the latency of the ring's many steps would
// cost more than its bytes, MPI chooses the method.
void MpiTeam::sum(std::span<float> values) {
  constexpr size_t kLeastRingPartBytes = 64 << 10;
  if (size_ > 1 && values.size_bytes() / size_ >= kLeastRingPartBytes) return sum_around_ring(values);
  terms_.assign(values.begin(), values.end());
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(terms_.data(), values.data(), values.size(), MPI_FLOAT, MPI_SUM, members_, &request);
  await(request, values.size_bytes() <= 1 << 20);
}

// This is a ring all-reduce, with one part of the values for each rank. In step s, rank r sends part r - s to the next
// rank, and receives part r - s - 1 from the previous one. In the first size - 1 steps it adds what arrives, and ends
// up with one finished part. In the other size - 1 steps the finished parts go round. A part travels in pieces, and
// each piece is forwarded as soon as it is ready, so the link never waits for an addition.
void MpiTeam::sum_around_ring(std::span<float> values) {
  constexpr int64_t kPieceFloats = 1 << 16;
  const int steps = 2 * (size_ - 1);
  const int64_t pieces = divide_up(values.size() / size_, kPieceFloats);
  const bool is_small = values.size_bytes() <= 1 << 20;
  terms_.resize(divide_up(values.size(), size_));
  const auto part_sent_in = [&](int step) { return even_part(values, (rank_ + 2 * size_ - step) % size_, size_); };

  std::vector<MPI_Request> sends(steps * pieces), receives(pieces);
  const auto send = [&](int step, int64_t piece) {
    const std::span data = even_part(part_sent_in(step), piece, pieces);
    MPI_Isend(data.data(), data.size(), MPI_FLOAT, (rank_ + 1) % size_, kRingTag, members_,
              &sends[step * pieces + piece]);
  };
  const auto await_sends = [&](int step) {
    for (MPI_Request& request : std::span(sends).subspan(step * pieces, pieces)) await(request, is_small);
  };

  for (int64_t piece = 0; piece < pieces; ++piece) send(0, piece);
  for (int step = 0; step < steps; ++step) {
    const bool adds = step < size_ - 1;
    const std::span part = part_sent_in(step + 1), inbox = adds ? std::span(terms_).first(part.size()) : part;
    if (!adds) await_sends(step + 1 - size_);  // Those sends read what this step overwrites.
    for (int64_t piece = 0; piece < pieces; ++piece) {
      const std::span data = even_part(inbox, piece, pieces);
      MPI_Irecv(data.data(), data.size(), MPI_FLOAT, (rank_ + size_ - 1) % size_, kRingTag, members_, &receives[piece]);
    }
    for (int64_t piece = 0; piece < pieces; ++piece) {
      await(receives[piece], is_small);
      const std::span sums = even_part(part, piece, pieces);
      if (adds) std::ranges::transform(sums, even_part(inbox, piece, pieces), sums.begin(), std::plus());
      if (step + 1 < steps) send(step + 1, piece);
    }
  }
  for (int step = size_ - 1; step < steps; ++step) await_sends(step);
}

}  // namespace cnnbench
