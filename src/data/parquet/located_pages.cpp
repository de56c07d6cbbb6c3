#include "data/parquet/located_pages.h"

#include <algorithm>
#include <cstring>

#include <absl/hash/hash.h>
#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/memory_pool.h>
#include <parquet/column_page.h>

namespace cnnbench {

// A part of a file. libparquet peeks at a page's header, and then reads its body in one piece, which this keeps.
class LocatedPages::Stream : public arrow::io::InputStream {
 public:
  Stream(const InputFile& file, int64_t offset, int64_t size) : file_(&file), offset_(offset), end_(offset + size) {}

  std::string_view last_piece() const { return piece_; }
  int64_t offset() const { return offset_; }

  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }
  arrow::Result<int64_t> Tell() const override { return offset_; }

  arrow::Result<std::string_view> Peek(int64_t count) override {
    piece_.resize(std::clamp<int64_t>(count, 0, end_ - offset_));
    piece_.resize(file_->read_at(offset_, piece_));
    return last_piece();
  }
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t count) override {
    offset_ += std::ssize(*Peek(count));
    return std::make_shared<arrow::Buffer>(last_piece());
  }
  arrow::Result<int64_t> Read(int64_t count, void* to) override {
    return (*Read(count))->size() == 0 ? 0 : static_cast<int64_t>(piece_.copy(static_cast<char*>(to), count));
  }

 private:
  const InputFile* file_;
  int64_t offset_;
  int64_t end_;
  std::string piece_;
};

bool has_extents(const parquet::ColumnChunkMetaData& chunk) {
  using Encoding = parquet::Encoding;
  constexpr std::array kWhole{Encoding::PLAIN, Encoding::PLAIN_DICTIONARY, Encoding::RLE_DICTIONARY, Encoding::RLE,
                              Encoding::BIT_PACKED};
  const auto keeps_values_whole = [&](Encoding::type encoding) { return std::ranges::count(kWhole, encoding) > 0; };
  return (chunk.compression() == arrow::Compression::UNCOMPRESSED ||
          chunk.compression() == arrow::Compression::SNAPPY) &&
         std::ranges::all_of(chunk.encodings(), keeps_values_whole);
}

LocatedPages::LocatedPages(const InputFile& file, const parquet::ColumnChunkMetaData& chunk,
                           const parquet::ColumnDescriptor& column, bool locates)
    : locates_(locates), is_snappy_(chunk.compression() == arrow::Compression::SNAPPY) {
  const bool has_dictionary = chunk.has_dictionary_page() && chunk.dictionary_page_offset() > 0;
  const int64_t start =
      has_dictionary ? std::min(chunk.dictionary_page_offset(), chunk.data_page_offset()) : chunk.data_page_offset();
  const int64_t size = chunk.total_compressed_size();
  if (start < 0 || size < 0 || size > file.size() - start) throw parquet::ParquetException("a column is cut off");
  stream_ = std::make_shared<Stream>(file, start, size);
  parquet::ReaderProperties properties(arrow::system_memory_pool());
  properties.set_page_checksum_verification(true);
  pages_ = PageReader::Open(stream_, chunk.num_values(), chunk.compression(), properties, column);
}

std::shared_ptr<parquet::Page> LocatedPages::NextPage() {
  std::shared_ptr<parquet::Page> page = pages_->NextPage();
  if (!page || !locates_) return page;
  size_t levels = 0;
  bool is_compressed = is_snappy_;
  if (page->type() == parquet::PageType::DATA_PAGE_V2) {
    const auto& second = static_cast<const parquet::DataPageV2&>(*page);
    levels = size_t{0} + second.definition_levels_byte_length() + second.repetition_levels_byte_length();
    is_compressed = is_snappy_ && second.is_compressed();
  }
  const std::string_view stored = stream_->last_piece().substr(levels);
  expanded_ = std::string_view(*page->buffer()).substr(levels);
  offset_ = stream_->offset() - std::ssize(stored);
  blocks_ = is_compressed && !stored.empty() ? std::optional(SnappyBlocks(stored, offset_)) : std::nullopt;
  if (page->type() == parquet::PageType::DICTIONARY_PAGE) index_dictionary();
  return page;
}

// Each value of a dictionary is its length and its bytes.
void LocatedPages::index_dictionary() {
  uint32_t length = 0;
  for (std::string_view rest = expanded_; rest.size() >= sizeof length;) {
    std::memcpy(&length, rest.data(), sizeof length);
    const std::string_view value = rest.substr(sizeof length, length);
    dictionary_.emplace(absl::HashOf(value), extent_in_page(value));
    rest.remove_prefix(sizeof length + value.size());
  }
}

FileExtent LocatedPages::extent_in_page(std::string_view value) const {
  const int64_t start = value.data() - expanded_.data();
  return blocks_ ? blocks_->extent_of(start, std::ssize(value)) : FileExtent::plain(offset_ + start, value.size());
}

FileExtent LocatedPages::extent_of(std::string_view value) const {
  if (value.empty()) return {};
  const bool is_in_page = std::less_equal()(expanded_.data(), value.data()) &&
                          std::less_equal()(value.data() + value.size(), expanded_.data() + expanded_.size());
  return is_in_page ? extent_in_page(value) : dictionary_.at(absl::HashOf(value));
}

}  // namespace cnnbench
