#pragma once

// Implements Team on an MPI communicator.

#include <mpi.h>

#include "comm/team.h"

namespace cnnbench {

// The team frees its communicator, unless that is MPI_COMM_WORLD.
class MpiTeam : public Team {
 public:
  explicit MpiTeam(MPI_Comm members);
  MpiTeam(const MpiTeam&) = delete;
  MpiTeam& operator=(const MpiTeam&) = delete;
  ~MpiTeam() override;

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  std::vector<std::string> gather(std::string mine) override;
  void sum(std::span<float> values) override;

 private:
  void sum_around_ring(std::span<float> values);

  MPI_Comm members_;
  int rank_ = 0;
  int size_ = 0;
  std::vector<float> terms_;
};

}  // namespace cnnbench
