#include "data/pictures/orientation.h"

#include <algorithm>
#include <memory>

#include <libexif/exif-data.h>

namespace cnnbench {

Orientation::Orientation(int number)
    : mirrors_rows_(number == 3 || number == 4 || number == 6 || number == 7),
      mirrors_columns_(number == 2 || number == 3 || number == 7 || number == 8),
      transposes_(number >= 5 && number <= 8) {}

Orientation Orientation::from_exif(std::string_view exif) {
  if (exif.empty()) return Orientation();
  constexpr std::string_view kTitle("Exif\0\0", 6);  // libexif needs it, and only JPEG always has it.
  const std::string bytes = std::string(exif.starts_with(kTitle) ? "" : kTitle).append(exif);
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(exif_data_new(), exif_data_unref);
  if (!data) throw std::bad_alloc();
  exif_data_unset_option(data.get(), EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
  exif_data_load_data(data.get(), reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return Orientation();
  return Orientation(exif_get_short(entry->data, exif_data_get_byte_order(data.get())));
}

Rectangle Orientation::stored_area(Rectangle upright, Size stored) const {
  Rectangle area = transposes_ ? Rectangle{upright.left, upright.top, upright.width, upright.height} : upright;
  if (mirrors_rows_) area.top = stored.height - area.top - area.height;
  if (mirrors_columns_) area.left = stored.width - area.left - area.width;
  return area;
}

Pixels Orientation::turn(const Pixels& stored, std::vector<uint8_t>& buffer) const {
  if (is_upright()) return stored;
  const Size size = upright_size(stored.size);
  std::vector<uint8_t> upright(3 * size.height * size.width);
  constexpr int64_t kStrip = 64;  // The stored rows that a strip reads stay in the cache.
  for (int64_t strip = 0; strip < size.width; strip += kStrip) {
    for (int64_t y = 0; y < size.height; ++y) {
      for (int64_t x = strip; x < std::min(strip + kStrip, size.width); ++x) {
        const Rectangle from = stored_area({y, x, 1, 1}, stored.size);
        std::copy_n(stored.row(from.top) + 3 * from.left, 3, &upright[3 * (y * size.width + x)]);
      }
    }
  }
  buffer = std::move(upright);
  return {buffer.data(), size, 3 * size.width};
}

}  // namespace cnnbench
