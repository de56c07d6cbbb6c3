#include "data/picture.h"

#include <algorithm>

#include "base/error.h"

namespace cnnbench {
namespace {

std::string what_else_it_is(std::string_view bytes) {
  struct Format {
    size_t offset;
    std::string_view signature;
    std::string_view name;
  };
  constexpr Format kFormats[] = {{0, "GIF8", "a GIF"},
                                 {0, "BM", "a BMP"},
                                 {0, "II*", "a TIFF"},
                                 {0, {"MM\0*", 4}, "a TIFF"},
                                 {8, "WEBP", "a WebP"},
                                 {4, "ftypavif", "an AVIF"},
                                 {4, "ftyp", "a HEIC"},
                                 {0, "<", "a web page's text"},
                                 {0, "version http", "a Git LFS pointer"}};
  if (bytes.empty()) return "it is empty";
  for (const auto& [offset, signature, name] : kFormats) {
    if (bytes.substr(std::min(offset, bytes.size())).starts_with(signature))
      return fmt::format("it is neither a JPEG nor a PNG, but {}", name);
  }
  return "it is neither a JPEG nor a PNG";
}

}  // namespace

bool has_picture_signature(std::string_view bytes) {
  return bytes.starts_with(kJpegSignature) || bytes.starts_with(kPngSignature);
}

Pixels decode_picture(std::string_view bytes, ChooseCrop choose_crop, std::vector<uint8_t>& buffer, Dct dct) try {
  // Decoders ask for the crop before they allocate anything for pixels.
  const auto checked = [&](Size size) {
    if (size.height * size.width > kMaxPixels) {
      throw BadPicture(fmt::format("its {}x{} pixels pass the limit of {} megapixels", size.width, size.height,
                                   kMaxPixels / 1'000'000));
    }
    return choose_crop(size);
  };
  if (bytes.starts_with(kJpegSignature)) return decode_jpeg(bytes, checked, buffer, dct);
  if (bytes.starts_with(kPngSignature)) return decode_png(bytes, checked, buffer);
  throw BadPicture(what_else_it_is(bytes));
} catch (const std::bad_alloc&) {
  throw UserError(
      "too little memory is left to decode a picture. Try fewer threads, or shrink the pictures with 'cnnbench data "
      "convert --max_side'.");
}

}  // namespace cnnbench
