#include "data/picture.h"

#include <fmt/format.h>

namespace cnnbench {

namespace {

constexpr std::string_view kJpegSignature = "\xFF\xD8";
constexpr std::string_view kPngSignature = "\x89PNG";

}  // namespace

bool has_picture_signature(std::string_view bytes) {
  return bytes.starts_with(kJpegSignature) || bytes.starts_with(kPngSignature);
}

Pixels decode_picture(std::string_view bytes, ChooseCrop choose_crop, std::vector<uint8_t>& buffer, Dct dct) {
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
  throw BadPicture(bytes.empty() ? "it is empty" : "it is neither a JPEG nor a PNG");
}

}  // namespace cnnbench
