#pragma once

// Reads the pages of a Parquet column, and knows where each value lies in the file. libparquet decodes the values, but
// does not tell their places.

#include <unordered_map>

#include <absl/hash/hash.h>
#include <parquet/column_reader.h>
#include <parquet/metadata.h>

#include "data/shards/extent.h"

namespace cnnbench {

// True if values lie whole in their pages, and the pages are plain or compressed with Snappy.
bool has_extents(const parquet::ColumnChunkMetaData& chunk);

class LocatedPages : public parquet::PageReader {
 public:
  // `file` must outlive this. Without `locates`, extent_of must not be called.
  LocatedPages(const InputFile& file, const parquet::ColumnChunkMetaData& chunk,
               const parquet::ColumnDescriptor& column, bool locates);

  std::shared_ptr<parquet::Page> NextPage() override;
  void set_max_page_header_size(uint32_t size) override { pages_->set_max_page_header_size(size); }

  // `value` must be the one that the column's reader gave last.
  FileExtent extent_of(std::string_view value) const;

 private:
  class Stream;

  FileExtent extent_in_page(std::string_view value) const;
  void index_dictionary();

  std::shared_ptr<Stream> stream_;
  std::unique_ptr<parquet::PageReader> pages_;
  bool locates_;
  bool is_snappy_;

  // These describe the last page, without the levels that a page of version 2 keeps outside its compressed part.
  std::string_view expanded_;
  int64_t offset_ = 0;
  std::optional<SnappyBlocks> blocks_;
  // libparquet copies a dictionary, so its values are found by their hashes.
  std::unordered_map<size_t, FileExtent> dictionary_;
};

}  // namespace cnnbench
