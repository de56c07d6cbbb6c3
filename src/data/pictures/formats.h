#pragma once

// Declares the decoder of each picture format. Only decode_picture calls them.

#include "data/pictures/picture.h"

namespace cnnbench {

inline constexpr std::string_view kJpegSignature = "\xFF\xD8";

struct PictureHeader {
  Size size;
  std::string_view exif;
  int orientation = 1;  // TIFF's own tag, which always applies. It is numbered as in EXIF.
};

struct Decoding {
  std::string_view bytes;
  // Returns the part to decode. A decoder calls it before it allocates anything for pixels.
  absl::FunctionRef<Rectangle(const PictureHeader&)> choose_crop;
  std::vector<uint8_t>& buffer;
  Dct dct;

  // Returns at least this many bytes of the buffer.
  uint8_t* reserve(int64_t count) const {
    if (std::ssize(buffer) < count) buffer.resize(count);
    return buffer.data();
  }
};

// A view of RGB or RGBA pixels. Colours are not multiplied by alpha.
struct Raster {
  uint8_t* data;
  Size size;
  int64_t row_bytes;
  int channels;

  uint8_t* row(int64_t y) const { return data + y * row_bytes; }
  Raster crop(const Rectangle& area) const {
    return {row(area.top) + channels * area.left, {area.height, area.width}, row_bytes, channels};
  }
};

// Returns a raster for a whole picture, in the buffer.
inline Raster make_raster(const Decoding& decoding, Size size, int channels) {
  return {decoding.reserve(size.height * size.width * channels), size, size.width * channels, channels};
}

// Each returns the chosen part, or throws BadPicture.
Raster decode_jpeg(const Decoding& decoding);
Raster decode_png(const Decoding& decoding);
Raster decode_gif(const Decoding& decoding);
Raster decode_webp(const Decoding& decoding);
Raster decode_tiff(const Decoding& decoding);
Raster decode_bmp(const Decoding& decoding);
Raster decode_pnm(const Decoding& decoding);

}  // namespace cnnbench
