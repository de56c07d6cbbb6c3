#pragma once

// Implements Team for the threads of one process, which all-reduce in shared memory.

#include <barrier>
#include <deque>

#include "comm/team.h"

namespace cnnbench {

// With an `outer` team, these threads and those of the other outer members form one team. The first thread makes the
// outer calls for its process.
class ThreadTeam {
 public:
  ThreadTeam(int threads, Team* outer);

  Team& member(int index) { return members_[index]; }

 private:
  class Member : public Team {
   public:
    Member(ThreadTeam& team, int index) : team_(&team), index_(index) {}

    int rank() const override { return (team_->outer_ ? team_->outer_->rank() : 0) * team_->threads_ + index_; }
    int size() const override { return (team_->outer_ ? team_->outer_->size() : 1) * team_->threads_; }
    std::vector<std::string> gather(std::string mine) override { return team_->gather(index_, std::move(mine)); }
    void sum(std::span<float> values) override { team_->sum(index_, values); }

   private:
    ThreadTeam* team_;
    int index_;
  };

  std::vector<std::string> gather(int index, std::string mine);
  void sum(int index, std::span<float> values);

  int threads_;
  Team* outer_;
  std::deque<Member> members_;
  std::barrier<> barrier_;
  std::vector<std::string> given_;
  std::vector<std::string> gathered_;
  std::vector<float*> values_;
};

}  // namespace cnnbench
