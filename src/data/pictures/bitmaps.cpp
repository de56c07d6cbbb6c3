// Leptonica reads the formats that have no compression: BMP, and PPM with its relatives PGM and PBM.

#include <cstdlib>
#include <cstring>
#include <memory>

#include <leptonica/allheaders.h>
#include <re2/re2.h>

#include "data/pictures/formats.h"

namespace cnnbench {
namespace {

struct DestroyPix {
  void operator()(PIX* pix) const { pixDestroy(&pix); }
};
using Pix = std::unique_ptr<PIX, DestroyPix>;

// Leptonica would print its errors.
void silence_leptonica() { [[maybe_unused]] static const int kOnce = setMsgSeverity(L_SEVERITY_NONE); }

const uint8_t* bytes_in(std::string_view text) { return reinterpret_cast<const uint8_t*>(text.data()); }

// The fourth byte of a BMP's pixel is seldom meant as alpha, so the picture counts as opaque.
Raster copy_as_rgb(const Decoding& decoding, const Pix& stored, const Rectangle& crop) {
  const Pix rgb(pixConvertTo32(stored.get()));
  if (!rgb) throw std::bad_alloc();
  const Raster raster = make_raster(decoding, {crop.height, crop.width}, 3);
  for (int64_t y = 0; y < crop.height; ++y) {
    const uint32_t* words = pixGetData(rgb.get()) + (crop.top + y) * pixGetWpl(rgb.get()) + crop.left;
    uint8_t* row = raster.row(y);
    for (int64_t x = 0; x < crop.width; ++x) {
      for (int c = 0; c < 3; ++c) row[3 * x + c] = words[x] >> (L_RED_SHIFT - 8 * c);
    }
  }
  return raster;
}

// Leptonica reads binary 16-bit values in the host's byte order, though they are big-endian. For such a file, this
// returns a copy in which each value has its high byte twice.
std::optional<std::string> with_high_bytes(std::string_view bytes) {
  static const RE2 kHeader(R"(P[56](?:(?:\s|#[^\n]*\n)+\d+){2}(?:\s|#[^\n]*\n)+65535\s)", RE2::Latin1);
  std::string_view values = bytes;
  if (!RE2::Consume(&values, kHeader)) return std::nullopt;
  std::string copy(bytes);
  for (size_t i = bytes.size() - values.size(); i + 1 < copy.size(); i += 2) copy[i + 1] = copy[i];
  return copy;
}

}  // namespace

Raster decode_bmp(const Decoding& decoding) {
  silence_leptonica();
  // It allocates only if the file holds as many pixels as its header claims.
  const Pix stored(pixReadMemBmp(bytes_in(decoding.bytes), decoding.bytes.size()));
  if (!stored) throw BadPicture("it is a BMP that is cut off, compressed or of a rare kind");
  const Size size{pixGetHeight(stored.get()), pixGetWidth(stored.get())};
  return copy_as_rgb(decoding, stored, decoding.choose_crop({size}));
}

Raster decode_pnm(const Decoding& decoding) {
  constexpr const char* kFault = "it is a PPM or PGM that is cut off, or whose largest value is not 255 or 65535";
  silence_leptonica();
  int width = 0, height = 0;
  if (readHeaderMemPnm(bytes_in(decoding.bytes), decoding.bytes.size(), &width, &height, nullptr, nullptr, nullptr,
                       nullptr) != 0) {
    throw BadPicture(kFault);
  }
  const Rectangle crop = decoding.choose_crop({{height, width}});
  const std::optional<std::string> copy = with_high_bytes(decoding.bytes);
  const Pix stored(pixReadMemPnm(bytes_in(copy ? *copy : decoding.bytes), decoding.bytes.size()));
  if (!stored) throw BadPicture(kFault);
  return copy_as_rgb(decoding, stored, crop);
}

}  // namespace cnnbench
