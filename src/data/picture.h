#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <absl/functional/function_ref.h>

namespace cnnbench {

inline constexpr int64_t kMaxPixels = 100'000'000;
inline constexpr std::string_view kJpegSignature = "\xFF\xD8";
inline constexpr std::string_view kPngSignature = "\x89PNG";

struct Size {
  int64_t height;
  int64_t width;
};

struct Rectangle {
  int64_t top;
  int64_t left;
  int64_t height;
  int64_t width;
};

// A view of 8-bit RGB pixels.
struct Pixels {
  const uint8_t* data;
  Size size;
  int64_t row_bytes;

  const uint8_t* row(int64_t y) const { return data + y * row_bytes; }
  Pixels crop(const Rectangle& area) const {
    return {row(area.top) + 3 * area.left, {area.height, area.width}, row_bytes};
  }
};

// A picture that cannot be used. The run goes on without it.
class BadPicture : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// libjpeg's inverse transforms. They differ by a level or two.
enum class Dct { kFast, kExact };

bool has_picture_signature(std::string_view bytes);

using ChooseCrop = absl::FunctionRef<Rectangle(Size)>;
inline Rectangle whole_picture(Size size) { return {0, 0, size.height, size.width}; }

// Decodes a JPEG or PNG, whichever the bytes are, into `buffer`, and returns the part that `choose_crop` asks for.
// Of a JPEG, little more than that part is decoded. Alpha is dropped and EXIF is ignored, as TensorFlow does.
// A lack of memory is no fault of the picture, and so is a UserError.
Pixels decode_picture(std::string_view bytes, ChooseCrop choose_crop, std::vector<uint8_t>& buffer,
                      Dct dct = Dct::kFast);

// The formats behind decode_picture.
Pixels decode_jpeg(std::string_view bytes, ChooseCrop choose_crop, std::vector<uint8_t>& buffer, Dct dct);
Pixels decode_png(std::string_view bytes, ChooseCrop choose_crop, std::vector<uint8_t>& buffer);

// For a picture that decodes: whether it is a JPEG of the kind that every program reads.
bool is_plain_jpeg(std::string_view bytes);
// At quality 100, colour keeps its full resolution.
std::string encode_jpeg(const Pixels& pixels, int quality);

}  // namespace cnnbench
