#include "data/cached_source.h"

#include <mutex>

namespace cnnbench {
namespace {

class CachedSource : public Source {
 public:
  CachedSource(std::unique_ptr<Source> source, bool only_first)
      : source_(std::move(source)), only_first_(only_first), entries_(only_first ? 1 : source_->size()) {}

  int64_t size() const override { return source_->size(); }
  std::string locate(int64_t index) const override { return source_->locate(only_first_ ? 0 : index); }
  int32_t label(int64_t index) const override { return source_->label(only_first_ ? 0 : index); }
  int64_t stored_bytes() const override { return source_->stored_bytes(); }
  uint64_t fingerprint() const override { return source_->fingerprint(); }
  int64_t resident_bytes() const override { return source_->resident_bytes() + (only_first_ ? 0 : stored_bytes()); }

  bool is_packed() const override { return !only_first_ && source_->is_packed(); }

  void prefetch(int64_t index) const override {
    if (only_first_) return;
    const std::scoped_lock lock(entries_[index].mutex);
    if (!entries_[index].is_read) source_->prefetch(index);
  }

  void read(int64_t index, Example& example) const override {
    if (only_first_) index = 0;
    Entry& entry = entries_[index];
    const std::scoped_lock lock(entry.mutex);
    if (!entry.is_read) source_->read(index, entry.example);
    entry.is_read = true;
    example = entry.example;
  }

 private:
  struct Entry {
    std::mutex mutex;
    bool is_read = false;
    Example example;
  };

  std::unique_ptr<Source> source_;
  bool only_first_;
  mutable std::vector<Entry> entries_;
};

}  // namespace

std::unique_ptr<Source> with_cache(std::unique_ptr<Source> source) {
  return std::make_unique<CachedSource>(std::move(source), false);
}

std::unique_ptr<Source> first_example_repeated(std::unique_ptr<Source> source) {
  return std::make_unique<CachedSource>(std::move(source), true);
}

}  // namespace cnnbench
