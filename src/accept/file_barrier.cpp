#include "accept/file_barrier.h"

#include <algorithm>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "base/file.h"
#include "base/sleep.h"

// All state is in the names of empty files, RANK.at.POINT and RANK.beat.COUNT, so one directory listing shows the whole
// job.
namespace cnnbench {
namespace {

// Returns the polling interval. Larger jobs poll less often, to limit the load on a shared file system.
double roll_seconds(size_t members, Timeouts timeouts) {
  return std::min(0.05 + members / 200.0, timeouts.timeout_seconds / 8);
}

}  // namespace

FileBarrier::FileBarrier(std::filesystem::path folder, int rank, int size, Timeouts timeouts)
    : folder_(std::move(folder)), rank_(rank), timeouts_(timeouts), members_(size) {
  const AppendFile first_beat(folder_ / fmt::format("{}.beat.0", rank_));
  heart_ = std::jthread([this](const std::stop_token& stop) { beat(stop); });
}

void FileBarrier::beat(const std::stop_token& stop) const {
  const auto file = [this](int64_t count) { return folder_ / fmt::format("{}.beat.{}", rank_, count); };
  for (int64_t count = 0; sleep_unless_stopped(stop, timeouts_.timeout_seconds / 8);) {
    std::error_code failed;
    std::filesystem::rename(file(count), file(count + 1), failed);
    if (!failed) ++count;
  }
}

void FileBarrier::arrive(int point) const { const AppendFile mark(folder_ / fmt::format("{}.at.{}", rank_, point)); }

void FileBarrier::look() {
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(folder_)) {
    const std::vector<std::string> parts = absl::StrSplit(file.filename().native(), '.');
    size_t rank = 0;
    int number = 0;
    if (parts.size() != 3 || !absl::SimpleAtoi(parts[0], &rank) || !absl::SimpleAtoi(parts[2], &number)) continue;
    if (rank >= members_.size()) continue;
    Member& member = members_[rank];
    if (parts[1] == "at") member.point = std::max(member.point, number);
    if (parts[1] == "beat" && number > member.beat) member.beat = number, member.silence.reset();
  }
  for (Member& member : members_) member.silence = member.silence.value_or(Stopwatch());
}

bool FileBarrier::is_complete(int point) {
  if (!since_look_ || since_look_->seconds() >= roll_seconds(members_.size(), timeouts_)) {
    look();
    since_look_.emplace();
  }
  return std::ranges::all_of(members_, [&](const Member& member) {
    return member.point >= point || (member.silence && member.silence->seconds() > timeouts_.timeout_seconds);
  });
}

std::vector<int> FileBarrier::meet(int point) {
  arrive(point);
  since_look_.reset();
  while (!is_complete(point))
    std::this_thread::sleep_for(std::chrono::duration<double>(roll_seconds(members_.size(), timeouts_)));
  std::vector<int> present;
  for (int rank = 0; rank < std::ssize(members_); ++rank) {
    if (members_[rank].point >= point) present.push_back(rank);
  }
  return present;
}

bool FileBarrier::wins(const std::string& name) const {
  return std::filesystem::create_directory(folder_ / ("won-" + name));
}

}  // namespace cnnbench
