#pragma once

// Says where a picture lies in a file, even if it lies within a stream that Snappy compressed.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"

namespace cnnbench {

struct FileExtent {
  int64_t offset = 0;
  uint32_t stored_bytes = 0;
  // If this is not 0, the stored bytes are Snappy's blocks, which expand to this many. The picture is a part of those.
  uint32_t expanded_bytes = 0;
  uint32_t start = 0;
  uint32_t size = 0;

  static FileExtent plain(int64_t offset, uint32_t size) { return {offset, size, 0, 0, size}; }
};

// Returns false if the file does not hold such an extent.
bool read_extent(const InputFile& file, const FileExtent& extent, std::string& picture);

// Snappy compresses each 64 KiB of its input on its own, but does not record where those blocks start. This class
// finds them, so that a picture can be read without the megabytes around it:
//
//   expanded   | block 0 | block 1 | block 2 | block 3 |
//   a picture               <---------->                  needs only the stored bytes of blocks 1 and 2.
//
// The format does not promise such blocks. A stream that has none counts as one block.
class SnappyBlocks {
 public:
  // `offset` is the stream's place in its file. Throws a UserError if the stream is damaged.
  SnappyBlocks(std::string_view stream, int64_t offset);

  // `start` and `size` describe a part of the expanded stream.
  FileExtent extent_of(int64_t start, int64_t size) const;

 private:
  struct Boundary {
    int64_t expanded;
    int64_t stored;
  };

  std::vector<Boundary> boundaries_;  // The start of each block, and then the end of the last.
};

}  // namespace cnnbench
