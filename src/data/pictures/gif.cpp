#include <algorithm>
#include <cstring>
#include <memory>

#include <gif_lib.h>

#include "data/pictures/formats.h"

namespace cnnbench {
namespace {

int take_gif_bytes(GifFileType* gif, GifByteType* to, int count) {
  auto& rest = *static_cast<std::string_view*>(gif->UserData);
  const size_t taken = rest.copy(reinterpret_cast<char*>(to), count);
  rest.remove_prefix(taken);
  return static_cast<int>(taken);
}

[[noreturn]] void fail_gif(int error) {
  if (error == D_GIF_ERR_NOT_ENOUGH_MEM) throw std::bad_alloc();
  throw BadPicture("it is a GIF that is cut off or corrupt");
}

// The constructor reads up to the pixels of the first frame.
class GifReader {
 public:
  explicit GifReader(std::string_view bytes) : rest_(bytes) {
    int error = 0;
    gif_.reset(DGifOpen(&rest_, take_gif_bytes, &error));
    if (!gif_) fail_gif(error);
    for (GifRecordType type = next_record(); type != IMAGE_DESC_RECORD_TYPE; type = next_record()) {
      if (type != EXTENSION_RECORD_TYPE) throw BadPicture("it has no frame");
      read_extension();
    }
    check(DGifGetImageDesc(gif_.get()));
    if (frame().Width <= 0 || frame().Height <= 0) throw BadPicture("it has no pixels");
  }

  // A frame may reach beyond the screen.
  Size size() const {
    return {std::max(gif_->SHeight, frame().Top + frame().Height),
            std::max(gif_->SWidth, frame().Left + frame().Width)};
  }

  void read(const Raster& raster) {
    // Around the frame, the screen is transparent if the frame has such a colour.
    for (int64_t i = 0; i < raster.size.height * raster.size.width; ++i)
      paint(&raster.data[4 * i], std::max(control_.TransparentColor, 0));
    std::vector<GifPixelType> line(frame().Width);
    const auto read_rows = [&](int first, int step) {
      for (int y = first; y < frame().Height; y += step) {
        check(DGifGetLine(gif_.get(), line.data(), frame().Width));
        for (int x = 0; x < frame().Width; ++x) paint(raster.row(frame().Top + y) + 4 * (frame().Left + x), line[x]);
      }
    };
    if (!frame().Interlace) return read_rows(0, 1);
    for (const auto& [first, step] : {std::pair{0, 8}, {4, 8}, {2, 4}, {1, 2}}) read_rows(first, step);
  }

 private:
  struct Close {
    void operator()(GifFileType* gif) const { DGifCloseFile(gif, nullptr); }
  };

  const GifImageDesc& frame() const { return gif_->Image; }

  void check(int status) const {
    if (status == GIF_ERROR) fail_gif(gif_->Error);
  }

  GifRecordType next_record() {
    GifRecordType type = UNDEFINED_RECORD_TYPE;
    check(DGifGetRecordType(gif_.get(), &type));
    return type;
  }

  void read_extension() {
    int code = 0;
    GifByteType* block = nullptr;  // Its first byte is its length.
    check(DGifGetExtension(gif_.get(), &code, &block));
    if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr) DGifExtensionToGCB(block[0], &block[1], &control_);
    while (block != nullptr) check(DGifGetExtensionNext(gif_.get(), &block));
  }

  // Without a colour in the palette, the index is a grey level.
  void paint(uint8_t* rgba, GifPixelType index) const {
    const ColorMapObject* palette = frame().ColorMap != nullptr ? frame().ColorMap : gif_->SColorMap;
    const bool is_listed = palette != nullptr && index < palette->ColorCount;
    const GifColorType colour = is_listed ? palette->Colors[index] : GifColorType{index, index, index};
    std::memcpy(rgba, &colour, 3);
    rgba[3] = index == control_.TransparentColor ? 0 : 255;
  }

  std::string_view rest_;
  std::unique_ptr<GifFileType, Close> gif_;
  GraphicsControlBlock control_{.TransparentColor = NO_TRANSPARENT_COLOR};
};

}  // namespace

Raster decode_gif(const Decoding& decoding) {
  GifReader gif(decoding.bytes);
  const Rectangle crop = decoding.choose_crop({gif.size()});
  const Raster raster = make_raster(decoding, gif.size(), 4);
  gif.read(raster);
  return raster.crop(crop);
}

}  // namespace cnnbench
