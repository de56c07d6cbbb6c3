#include "data/base/archives.h"

#include <algorithm>
#include <array>

#include <absl/strings/ascii.h>
#include <archive.h>
#include <archive_entry.h>

namespace cnnbench {

bool has_archive_extension(const std::filesystem::path& file) {
  constexpr std::array<std::string_view, 5> kExtensions{".tar", ".tgz", ".zip", ".7z", ".rar"};
  return std::ranges::count(kExtensions, absl::AsciiStrToLower(file.extension().native())) > 0 ||
         file.stem().extension() == ".tar";
}

ArchiveReader::ArchiveReader(const InputFile& file)
    : file_(&file), size_(file.size()), block_(4096, '\0'), archive_(archive_read_new(), archive_read_free) {
  archive* reader = archive_.get();
  if (reader == nullptr) throw std::bad_alloc();
  // These need no other program.
  for (const auto support :
       {archive_read_support_format_tar, archive_read_support_format_zip, archive_read_support_filter_gzip,
        archive_read_support_filter_bzip2, archive_read_support_filter_xz}) {
    support(reader);
  }
  archive_read_set_format_option(reader, "tar", "read_concatenated_archives", "1");
  archive_read_set_callback_data(reader, this);
  archive_read_set_read_callback(reader, [](archive*, void* data, const void** bytes) -> la_ssize_t {
    auto& self = *static_cast<ArchiveReader*>(data);
    try {
      const int64_t count = self.file_->read_at(self.position_, self.block_);
      self.position_ += count;
      *bytes = self.block_.data();
      return count;
    } catch (const FileError&) {
      self.read_error_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  });
  // It stops at the end of the file, so that libarchive notices a member that is cut off.
  archive_read_set_skip_callback(reader, [](archive*, void* data, la_int64_t count) -> la_int64_t {
    auto& self = *static_cast<ArchiveReader*>(data);
    count = std::clamp<int64_t>(self.size_ - self.position_, 0, count);
    self.position_ += count;
    return count;
  });
  if (archive_read_open1(reader) != ARCHIVE_OK) fail();
}

void ArchiveReader::fail() const {
  if (read_error_) std::rethrow_exception(read_error_);
  const char* message = archive_error_string(archive_.get());
  throw UserError("{}", message != nullptr ? message : "it is not an archive");
}

std::optional<ArchiveReader::Member> ArchiveReader::next() {
  for (archive_entry* entry = nullptr;;) {
    const int status = archive_read_next_header(archive_.get(), &entry);
    if (status == ARCHIVE_EOF) return std::nullopt;
    // A warning is about a name that the locale cannot show. The name's bytes are then kept.
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN) fail();
    const char* path = archive_entry_pathname(entry);
    if (path == nullptr) continue;
    const bool is_link = archive_entry_hardlink(entry) != nullptr || archive_entry_filetype(entry) == AE_IFLNK;
    if (is_link || archive_entry_sparse_count(entry) > 0) return Member{path, 0, 0};
    if (archive_entry_filetype(entry) == AE_IFREG)
      return Member{path, archive_filter_bytes(archive_.get(), 0), archive_entry_size(entry)};
  }
}

std::string ArchiveReader::read(size_t most_bytes) {
  std::string content(most_bytes, '\0');
  const la_ssize_t count = archive_read_data(archive_.get(), content.data(), content.size());
  if (count < 0) fail();
  content.resize(count);
  return content;
}

}  // namespace cnnbench
