#include <algorithm>
#include <bit>
#include <cstdio>
#include <memory>

#include <fmt/format.h>
#include <tiffio.h>

#include "data/pictures/formats.h"

namespace cnnbench {
namespace {

static_assert(std::endian::native == std::endian::little, "libtiff's words are taken as the bytes R, G, B and A.");

// The first page of a TIFF file in memory.
class TiffReader {
 public:
  explicit TiffReader(std::string_view bytes) : bytes_(bytes) {
    const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(TIFFOpenOptionsAlloc(),
                                                                                   TIFFOpenOptionsFree);
    if (!options) throw std::bad_alloc();
    TIFFOpenOptionsSetMaxCumulatedMemAlloc(options.get(), 10 * kMaxPixels);  // One strip may hold all of 16-bit RGBA.
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_first_message, &error_);
    TIFFOpenOptionsSetWarningHandlerExtR(
        options.get(), [](TIFF*, void*, const char*, const char*, va_list) { return 1; }, nullptr);
    tiff_.reset(TIFFClientOpenExt(
        "the file", "rm", this, read, [](thandle_t, void*, tmsize_t) -> tmsize_t { return 0; }, seek,
        [](thandle_t) { return 0; }, [](thandle_t self) -> toff_t { return of(self).bytes_.size(); }, nullptr, nullptr,
        options.get()));
    if (!tiff_) fail();
  }

  TIFF* get() const { return tiff_.get(); }

  template <class T>
  T field(uint32_t tag) const {
    T value = 0;
    TIFFGetFieldDefaulted(get(), tag, &value);
    return value;
  }

  [[noreturn]] void fail() const { throw BadPicture(fmt::format("it is a TIFF that cannot be read ({})", error_)); }

 private:
  static TiffReader& of(thandle_t self) { return *static_cast<TiffReader*>(self); }

  static tmsize_t read(thandle_t self, void* to, tmsize_t count) {
    TiffReader& reader = of(self);
    const size_t taken = reader.bytes_.copy(static_cast<char*>(to), count, std::min(reader.at_, reader.bytes_.size()));
    reader.at_ += taken;
    return taken;
  }

  static toff_t seek(thandle_t self, toff_t offset, int origin) {
    TiffReader& reader = of(self);
    return reader.at_ = offset + (origin == SEEK_CUR ? reader.at_ : origin == SEEK_END ? reader.bytes_.size() : 0);
  }

  static int keep_first_message(TIFF* /*tiff*/, void* kept, const char* /*module*/, const char* format, va_list list) {
    std::array<char, 200> message{};
    std::vsnprintf(message.data(), message.size(), format, list);
    if (auto& text = *static_cast<std::string*>(kept); text.empty()) text = message.data();
    return 1;
  }

  std::string_view bytes_;
  size_t at_ = 0;
  std::string error_;
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
};

// libtiff would take the first channels of a satellite's picture as its colours, and signed numbers as unsigned.
void require_plain_colours(const TiffReader& tiff) {
  const auto photometric = tiff.field<uint16_t>(TIFFTAG_PHOTOMETRIC);
  const bool is_grey = photometric == PHOTOMETRIC_MINISBLACK || photometric == PHOTOMETRIC_MINISWHITE;
  const int channels = tiff.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
  if (channels > (is_grey ? 2 : photometric == PHOTOMETRIC_SEPARATED ? 5 : 4))
    throw BadPicture(
        fmt::format("it is a TIFF with {} bands, and does not say which are red, green and blue", channels));
  if (const auto format = tiff.field<uint16_t>(TIFFTAG_SAMPLEFORMAT);
      format != SAMPLEFORMAT_UINT && format != SAMPLEFORMAT_VOID) {
    throw BadPicture("it is a TIFF of signed or floating-point numbers, whose range is not known");
  }
}

// Returns the meaning of the channel after the colours, and makes libtiff leave the colours as they are stored.
// Otherwise it multiplies them by alpha.
uint16_t keep_stored_colours(const TiffReader& tiff) {
  uint16_t count = 0;
  const uint16_t* kinds = nullptr;
  if (TIFFGetField(tiff.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds) == 0 || count != 1) return EXTRASAMPLE_UNSPECIFIED;
  const uint16_t stored = kinds[0], multiplied = EXTRASAMPLE_ASSOCALPHA;
  TIFFSetField(tiff.get(), TIFFTAG_EXTRASAMPLES, 1, &multiplied);
  return stored;
}

}  // namespace

Raster decode_tiff(const Decoding& decoding) {
  const TiffReader tiff(decoding.bytes);
  const Size size{tiff.field<uint32_t>(TIFFTAG_IMAGELENGTH), tiff.field<uint32_t>(TIFFTAG_IMAGEWIDTH)};
  const int orientation = tiff.field<uint16_t>(TIFFTAG_ORIENTATION);
  const Rectangle crop = decoding.choose_crop({.size = size, .orientation = orientation});
  require_plain_colours(tiff);
  const uint16_t alpha = keep_stored_colours(tiff);

  // With the file's own orientation, the rows come as they are stored.
  const Raster whole = make_raster(decoding, size, 4);
  auto* words = reinterpret_cast<uint32_t*>(whole.data);
  if (TIFFReadRGBAImageOriented(tiff.get(), size.width, size.height, words, orientation, 1) == 0) tiff.fail();
  for (uint8_t* pixel = whole.data; pixel < whole.row(size.height); pixel += 4) {
    if (alpha == EXTRASAMPLE_UNSPECIFIED) pixel[3] = 255;
    if (alpha != EXTRASAMPLE_ASSOCALPHA || pixel[3] == 0) continue;
    for (int c = 0; c < 3; ++c) pixel[c] = std::min(pixel[c] * 255 / pixel[3], 255);
  }
  return whole.crop(crop);
}

}  // namespace cnnbench
