#pragma once

// Decodes pictures of every format that we read, and encodes JPEG.

#include <array>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <absl/functional/function_ref.h>

namespace cnnbench {

inline constexpr int64_t kMaxPixels = 100'000'000;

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

// The properties of a picture that Appearance acts on.
struct Traits {
  bool is_transparent = false;  // Some of the decoded pixels are not opaque.
  bool is_turned = false;       // Its EXIF data says that it is stored rotated or mirrored.
};

struct Picture : Pixels {
  Traits traits;
};

// By default, alpha is dropped and EXIF is ignored, as in TensorFlow and Pillow.
struct Appearance {
  std::optional<std::array<uint8_t, 3>> background;  // Transparent pixels are blended with this colour.
  bool turns_upright = false;
};

// A picture that cannot be used. The run goes on without it.
class BadPicture : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Selects libjpeg's inverse DCT. The results differ by one or two intensity levels.
enum class Dct { kFast, kExact };

inline constexpr size_t kSignatureBytes = 18;
// Also true for the picture formats that we only name.
bool has_picture_signature(std::string_view bytes);

using ChooseCrop = absl::FunctionRef<Rectangle(Size)>;
inline Rectangle whole_picture(Size size) { return {0, 0, size.height, size.width}; }

// Decodes a picture into `buffer`, and returns the part that `choose_crop` selects. For a JPEG, little more than that
// part is decoded. An animation gives its first frame. Running out of memory is not the picture's fault, so it throws
// a UserError.
Picture decode_picture(std::string_view bytes, ChooseCrop choose_crop, std::vector<uint8_t>& buffer,
                       const Appearance& appearance = {}, Dct dct = Dct::kFast);

// True if the picture is a JPEG of the kind that every program reads. The picture must be decodable.
bool is_plain_jpeg(std::string_view bytes);
// At quality 100, chroma is not subsampled.
std::string encode_jpeg(const Pixels& pixels, int quality);

}  // namespace cnnbench
