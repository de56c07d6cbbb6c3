#include <absl/strings/strip.h>
#include <arrow/io/file.h>
#include <arrow/memory_pool.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/file_reader.h>

#include "data/parquet/located_pages.h"
#include "data/shards/parquet_file.h"

namespace cnnbench {
namespace {

using Kind = ParquetFile::Column::Kind;

std::optional<Kind> kind_of(const parquet::ColumnDescriptor& column) {
  if (column.max_repetition_level() > 0) return std::nullopt;
  const parquet::LogicalType& meaning = *column.logical_type();
  switch (column.physical_type()) {
    case parquet::Type::BYTE_ARRAY:
      return meaning.is_none() ? Kind::kBytes : Kind::kText;
    case parquet::Type::BOOLEAN:
    case parquet::Type::INT32:
    case parquet::Type::INT64:
      return meaning.is_none() || meaning.is_int() ? std::optional(Kind::kInteger) : std::nullopt;
    default:
      return std::nullopt;
  }
}

std::string_view text_of(const parquet::ByteArray& value) {
  return {reinterpret_cast<const char*>(value.ptr), value.len};
}

// `visit` gets null for a row with no value.
template <class Reader>
void for_each_value(parquet::ColumnReader& column, auto visit) {
  auto& reader = static_cast<Reader&>(column);
  while (reader.HasNext()) {
    typename Reader::T value{};
    int16_t level = 0;
    int64_t values = 0;
    if (reader.ReadBatch(1, &level, nullptr, &value, &values) != 1)
      throw parquet::ParquetException("a page is cut off");
    visit(values == 1 ? &value : nullptr);
  }
}

class ArrowsParquetFile : public ParquetFile {
 public:
  explicit ArrowsParquetFile(const std::filesystem::path& file) : file_(file) {
    path = file;
    guarded([&] {
      const auto input = arrow::io::ReadableFile::Open(file, arrow::system_memory_pool());
      PARQUET_THROW_NOT_OK(input.status());
      footer_ = parquet::ReadMetaData(*input);
      if (const auto& metadata = footer_->key_value_metadata()) hub_metadata = metadata->Get("huggingface").ValueOr("");
      for (int number = 0; number < footer_->num_columns(); ++number) add_column(number);
    });
  }

  void for_each_label(const Column& column, absl::FunctionRef<void(const Label&)> visit) const override {
    const auto visit_number = [&](const auto* value) { visit(value == nullptr ? Label() : Label(int64_t{*value})); };
    for_each_chunk(column, false, [&](parquet::ColumnReader& reader, const LocatedPages&) {
      if (reader.type() == parquet::Type::INT64) return for_each_value<parquet::Int64Reader>(reader, visit_number);
      if (reader.type() == parquet::Type::INT32) return for_each_value<parquet::Int32Reader>(reader, visit_number);
      if (reader.type() == parquet::Type::BOOLEAN) return for_each_value<parquet::BoolReader>(reader, visit_number);
      for_each_value<parquet::ByteArrayReader>(
          reader, [&](const parquet::ByteArray* value) { visit(value == nullptr ? Label() : text_of(*value)); });
    });
  }

  void for_each_picture(const Column& column,
                        absl::FunctionRef<void(std::string_view, const FileExtent&)> visit) const override {
    for_each_chunk(column, column.has_extents, [&](parquet::ColumnReader& reader, const LocatedPages& pages) {
      for_each_value<parquet::ByteArrayReader>(reader, [&](const parquet::ByteArray* value) {
        const std::string_view picture = value == nullptr ? "" : text_of(*value);
        visit(picture, column.has_extents ? pages.extent_of(picture) : FileExtent());
      });
    });
  }

 private:
  void guarded(absl::FunctionRef<void()> action) const {
    try {
      action();
    } catch (const UserError&) {
      throw;
    } catch (const std::exception& error) {
      throw UserError("{} is damaged or is not a Parquet file ({}). Copy this shard again.", path.string(),
                      error.what());
    }
  }

  void add_column(int number) {
    const parquet::ColumnDescriptor& column = *footer_->schema()->Column(number);
    const std::optional<Kind> kind = kind_of(column);
    if (!kind) return;
    bool all_have_extents = kind == Kind::kBytes;
    for (int group = 0; all_have_extents && group < footer_->num_row_groups(); ++group)
      all_have_extents = has_extents(*footer_->RowGroup(group)->ColumnChunk(number));
    const std::string name = column.path()->ToDotString();
    columns.push_back({std::string(absl::StripSuffix(name, ".bytes")), *kind, number, all_have_extents});
  }

  void for_each_chunk(const Column& column, bool locates,
                      absl::FunctionRef<void(parquet::ColumnReader&, const LocatedPages&)> visit) const {
    guarded([&] {
      const parquet::ColumnDescriptor* description = footer_->schema()->Column(column.number);
      for (int group = 0; group < footer_->num_row_groups(); ++group) {
        const std::unique_ptr<parquet::RowGroupMetaData> rows = footer_->RowGroup(group);
        auto owned = std::make_unique<LocatedPages>(file_, *rows->ColumnChunk(column.number), *description, locates);
        const LocatedPages& pages = *owned;
        visit(*parquet::ColumnReader::Make(description, std::move(owned), arrow::system_memory_pool()), pages);
      }
    });
  }

  InputFile file_;
  std::shared_ptr<parquet::FileMetaData> footer_;
};

}  // namespace
}  // namespace cnnbench

cnnbench::ParquetFile* cnnbench_open_parquet(const char* version, const std::filesystem::path& path) {
  return std::string_view(version) == CNNBENCH_VERSION ? new cnnbench::ArrowsParquetFile(path) : nullptr;
}
