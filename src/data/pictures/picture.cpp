#include "data/pictures/picture.h"

#include <algorithm>

#include <re2/re2.h>

#include "base/error.h"
#include "base/file.h"
#include "data/pictures/formats.h"
#include "data/pictures/orientation.h"

namespace cnnbench {
namespace {

struct PictureFormat {
  PictureFormat(std::string_view title, const char* pattern, Raster (*decoder)(const Decoding&) = nullptr)
      : name(title), signature(pattern, RE2::Latin1), decode(decoder) {}

  std::string_view name;
  RE2 signature;
  Raster (*decode)(const Decoding&);  // Null if we do not read the format.
};

const PictureFormat* find_format(std::string_view bytes) {
  static const PictureFormat kFormats[] = {
      {"JPEG", R"(\xFF\xD8)", decode_jpeg},
      {"PNG", R"(\x89PNG)", decode_png},
      {"GIF", "GIF8[79]a", decode_gif},
      {"WebP", R"(RIFF\C{4}WEBP)", decode_webp},
      {"TIFF", R"(II[*+]\x00|MM\x00[*+])", decode_tiff},
      {"BMP", R"(BM\C{13}\x00{3})", decode_bmp},
      {"PPM", R"(P[1-6]\s+[#\d])", decode_pnm},
      {"AVIF", R"(\C{4}ftypavi[fs])"},
      {"HEIC", R"(\C{4}ftyp(?:he[iv].|m[is]f1))"},
      {"JPEG 2000", R"(\C{4}jP  |\xFF\x4F\xFF\x51)"},
      {"JPEG XL", R"(\C{4}JXL |\xFF\x0A)"},
  };
  const PictureFormat* format = std::ranges::find_if(kFormats, [&](const PictureFormat& known) {
    std::string_view start = bytes.substr(0, kSignatureBytes);
    return RE2::Consume(&start, known.signature);
  });
  return format == std::end(kFormats) ? nullptr : format;
}

std::string why_undecodable(std::string_view bytes) {
  if (const PictureFormat* format = find_format(bytes))
    return fmt::format("its format, {}, cannot be read. Convert it to JPEG or PNG", format->name);
  if (bytes.empty()) return "it is empty";
  if (is_git_lfs_pointer(bytes)) return "it is a Git LFS pointer. Run 'git lfs pull'";
  if (bytes.starts_with('<')) return "it is a web page, not a picture";
  return "it is not a JPEG, PNG, GIF, WebP, TIFF, BMP or PPM picture";
}

// Turns RGBA into RGB in place. Returns whether any pixel was not opaque.
bool remove_alpha(const Raster& raster, const std::optional<std::array<uint8_t, 3>>& background) {
  bool is_transparent = false;
  for (int64_t y = 0; y < raster.size.height; ++y) {
    uint8_t* row = raster.row(y);
    for (int64_t x = 0; x < raster.size.width; ++x) {
      const int alpha = row[4 * x + 3];
      is_transparent |= alpha < 255;
      for (int c = 0; c < 3; ++c) {
        const int value = row[4 * x + c];
        row[3 * x + c] = background ? (value * alpha + (*background)[c] * (255 - alpha) + 127) / 255 : value;
      }
    }
  }
  return is_transparent;
}

}  // namespace

bool has_picture_signature(std::string_view bytes) { return find_format(bytes) != nullptr; }

Picture decode_picture(std::string_view bytes, ChooseCrop choose_crop, std::vector<uint8_t>& buffer,
                       const Appearance& appearance, Dct dct) try {
  const PictureFormat* format = find_format(bytes);
  if (format == nullptr || format->decode == nullptr) throw BadPicture(why_undecodable(bytes));

  Traits traits;
  Orientation orientation;
  const auto choose_stored_crop = [&](const PictureHeader& header) {
    const auto [height, width] = header.size;
    if (height <= 0 || width <= 0) throw BadPicture("it has no pixels");
    if (height > kMaxPixels / width) {
      throw BadPicture(
          fmt::format("its {}x{} pixels exceed the limit of {} megapixels", width, height, kMaxPixels / 1'000'000));
    }
    const Orientation by_exif = Orientation::from_exif(header.exif);
    traits.is_turned = !by_exif.is_upright();
    orientation = traits.is_turned && appearance.turns_upright ? by_exif : Orientation(header.orientation);
    return orientation.stored_area(choose_crop(orientation.upright_size(header.size)), header.size);
  };
  const Raster raster = format->decode({bytes, choose_stored_crop, buffer, dct});
  traits.is_transparent = raster.channels == 4 && remove_alpha(raster, appearance.background);
  return {orientation.turn({raster.data, raster.size, raster.row_bytes}, buffer), traits};
} catch (const std::bad_alloc&) {
  throw UserError(
      "too little memory is left to decode a picture. Try fewer threads, or shrink the pictures with 'cnnbench data "
      "convert --max_side'.");
}

}  // namespace cnnbench
