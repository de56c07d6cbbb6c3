#include "data/picture.h"

#include <fmt/format.h>

namespace cnnbench {

Pixels decode_picture(std::string_view bytes, ChooseCrop choose_crop, std::vector<uint8_t>& buffer) {
  // Decoders ask for the crop before they allocate anything for pixels.
  const auto checked = [&](Size size) {
    if (size.height * size.width > kMaxPixels) {
      throw BadPicture(fmt::format("its {}x{} pixels pass the limit of {} megapixels", size.width, size.height,
                                   kMaxPixels / 1'000'000));
    }
    return choose_crop(size);
  };
  if (bytes.starts_with("\xFF\xD8")) return decode_jpeg(bytes, checked, buffer);
  if (bytes.starts_with("\x89PNG")) return decode_png(bytes, checked, buffer);
  throw BadPicture(bytes.empty() ? "it is empty" : "it is neither a JPEG nor a PNG");
}

}  // namespace cnnbench
