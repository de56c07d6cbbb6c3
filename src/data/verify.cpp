#include "data/verify.h"

#include <mutex>

#include "base/error.h"
#include "base/parallel.h"
#include "base/progress.h"
#include "data/preprocess.h"

namespace cnnbench {
namespace {

// A run gives up after a hundred bad pictures in a row. That soon happens if only one picture in this many is good.
constexpr int64_t kHopelessOdds = 20;

class Census {
 public:
  Census(const Source& source, Split split) : source_(&source), summary_{split, source.size()} {}

  // Any thread may call this.
  void examine(int64_t index, Example& example, std::vector<uint8_t>& buffer) try {
    source_->read(index, example);
    const Size size = decode_example(example, whole_picture, buffer).size;
    const std::scoped_lock lock(mutex_);
    ++summary_.usable;
    summary_.bytes += std::ssize(example.picture);
    ++summary_.by_label[example.label];
    ++by_size_[{size.height * size.width, size.width}];
  } catch (const BadPicture& error) {
    note(index, {false, fmt::format("the picture in {} is skipped: {}.", source_->locate(index), error.what())});
  } catch (const UserError& error) {
    note(index, {true, error.what()});
  }

  void add_to(Findings& findings) {
    for (int64_t smaller = 0; const auto& [key, count] : by_size_) {
      const Size size{key.first / key.second, key.second};
      if (smaller == 0) summary_.smallest = size;
      if (2 * smaller < summary_.usable) summary_.median = size;
      summary_.largest = size;
      smaller += count;
    }
    for (auto& [index, problem] : problems_) findings.problems.push_back(std::move(problem));
    if (summary_.usable * kHopelessOdds <= summary_.examples) {
      findings.problems.push_back({true, fmt::format("{} of the {} examples in {} can be used.", summary_.usable,
                                                     summary_.examples, name_of(summary_.split))});
    }
    findings.splits.push_back(summary_);
  }

 private:
  void note(int64_t index, Problem problem) {
    const std::scoped_lock lock(mutex_);
    problems_.emplace(index, std::move(problem));
  }

  const Source* source_;
  std::mutex mutex_;
  SplitSummary summary_;
  std::map<std::pair<int64_t, int64_t>, int64_t> by_size_;  // The key is the area and the width.
  std::map<int64_t, Problem> problems_;
};

void verify_split(const DataSet& data, Split split, Findings& findings) {
  const std::unique_ptr<Source> source = open_source(data, split);
  Census census(*source, split);
  std::vector<std::pair<Example, std::vector<uint8_t>>> buffers(thread_count());
  Progress progress(fmt::format("Verifying {}", name_of(split)), source->size());
  parallel_for_each(source->size(), [&](int64_t index, int thread) {
    census.examine(index, buffers[thread].first, buffers[thread].second);
    if (thread == 0) progress.show(index);
  });
  census.add_to(findings);
}

}  // namespace

Findings verify(DataSet data) {
  Findings findings;
  data.problems = &findings.problems;
  for (const Split split : {Split::kTraining, Split::kValidation}) {
    try {
      if (!has_split(data, split)) continue;
      if (split == Split::kTraining) data.require_two_classes();
      verify_split(data, split, findings);
    } catch (const UserError&) {
      data.refuse(describe_current_exception());
    } catch (const std::filesystem::filesystem_error&) {
      data.refuse(describe_current_exception());
    }
  }
  return findings;
}

}  // namespace cnnbench
