#include <algorithm>
#include <memory>

#include <absl/cleanup/cleanup.h>
#include <webp/decode.h>
#include <webp/demux.h>

#include "data/pictures/formats.h"

namespace cnnbench {

Raster decode_webp(const Decoding& decoding) {
  constexpr const char* kDamaged = "it is cut off or corrupt";
  const WebPData data{reinterpret_cast<const uint8_t*>(decoding.bytes.data()), decoding.bytes.size()};
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> file(WebPDemux(&data), WebPDemuxDelete);
  WebPIterator frame{};
  WebPChunkIterator exif{};
  const absl::Cleanup release = [&] {
    WebPDemuxReleaseIterator(&frame);
    WebPDemuxReleaseChunkIterator(&exif);
  };
  if (!file || WebPDemuxGetFrame(file.get(), 1, &frame) == 0) throw BadPicture(kDamaged);

  PictureHeader header{
      {WebPDemuxGetI(file.get(), WEBP_FF_CANVAS_HEIGHT), WebPDemuxGetI(file.get(), WEBP_FF_CANVAS_WIDTH)}};
  if (WebPDemuxGetChunk(file.get(), "EXIF", 1, &exif) != 0)
    header.exif = {reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size};
  const Rectangle crop = decoding.choose_crop(header);

  // The frame of an animation may cover only a part of the canvas, which is transparent.
  const bool is_partial = frame.height < header.size.height || frame.width < header.size.width;
  const Raster canvas = make_raster(decoding, header.size, frame.has_alpha != 0 || is_partial ? 4 : 3);
  uint8_t* end = canvas.row(canvas.size.height);
  if (is_partial) std::fill(canvas.data, end, 0);
  uint8_t* start = canvas.crop({frame.y_offset, frame.x_offset}).data;
  const auto decode_into = canvas.channels == 4 ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
  if (decode_into(frame.fragment.bytes, frame.fragment.size, start, end - start, canvas.row_bytes) == nullptr)
    throw BadPicture(kDamaged);
  return canvas.crop(crop);
}

}  // namespace cnnbench
