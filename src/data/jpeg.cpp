#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>

#include <jpeglib.h>
// After jpeglib.h, whose version decides the numbers of the messages.
#include <jerror.h>

#include "data/picture.h"

// libjpeg's callbacks throw through its C frames, which Linux's unwind tables allow.
namespace cnnbench {
namespace {

// Each scan of a progressive picture costs a pass over all of it, and real ones have about ten.
constexpr int kMaxScans = 500;

[[noreturn]] void throw_error(j_common_ptr info) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  info->err->format_message(info, message.data());
  throw BadPicture(message.data());
}

// libjpeg only warns where it runs out of data, and then pads the picture with grey. A sequential picture that lacks
// nothing but its end marker is whole.
void check_warning(j_common_ptr info, int level) {
  if (level >= 0) return;
  const int code = info->err->msg_code;
  const bool lacks_scans = code == JWRN_JPEG_EOF && reinterpret_cast<j_decompress_ptr>(info)->progressive_mode != 0;
  if (code == JWRN_HIT_MARKER || code == JWRN_MUST_RESYNC || lacks_scans)
    throw BadPicture("it is cut off or has a gap");
}

void limit_scans(j_common_ptr info) {
  if (reinterpret_cast<j_decompress_ptr>(info)->input_scan_number > kMaxScans)
    throw BadPicture("it has too many scans");
}

// In place. Adobe's programs, which write nearly all CMYK files, store ink inverted.
void ink_to_rgb(uint8_t* row, int64_t pixels, bool inverted) {
  const int flip = inverted ? 0 : 255;
  for (int64_t x = 0; x < pixels; ++x) {
    const int white = row[4 * x + 3] ^ flip;
    for (int c = 0; c < 3; ++c) row[3 * x + c] = ((row[4 * x + c] ^ flip) * white + 127) / 255;
  }
}

}  // namespace

Pixels decode_jpeg(std::string_view bytes, ChooseCrop choose_crop, std::vector<uint8_t>& buffer, Dct dct) {
  jpeg_error_mgr errors{};
  jpeg_progress_mgr progress{.progress_monitor = limit_scans};
  jpeg_decompress_struct info{};
  info.err = jpeg_std_error(&errors);
  errors.error_exit = throw_error;
  errors.emit_message = check_warning;
  jpeg_create_decompress(&info);
  const std::unique_ptr<jpeg_decompress_struct, decltype(&jpeg_destroy_decompress)> release(&info,
                                                                                            jpeg_destroy_decompress);
  info.progress = &progress;
  jpeg_mem_src(&info, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  jpeg_read_header(&info, TRUE);

  const Rectangle crop = choose_crop({info.image_height, info.image_width});
  const bool is_ink = info.num_components == 4;
  info.out_color_space = is_ink ? JCS_CMYK : JCS_RGB;
  info.dct_method = dct == Dct::kFast ? JDCT_IFAST : JDCT_ISLOW;
  jpeg_start_decompress(&info);

  // Chroma is smoothed with its neighbours, so a margin makes the crop's edges those of a whole decoding.
  constexpr int64_t kMargin = 4;
  JDIMENSION left = std::max<int64_t>(crop.left - kMargin, 0);
  JDIMENSION width = std::min<int64_t>(crop.left + crop.width + kMargin, info.output_width) - left;
  jpeg_crop_scanline(&info, &left, &width);  // Widens the range to whole blocks.
  const int64_t row_bytes = int64_t{width} * info.output_components;
  if (std::ssize(buffer) < (crop.height + 1) * row_bytes) buffer.resize((crop.height + 1) * row_bytes);

  jpeg_skip_scanlines(&info, crop.top);
  for (int64_t y = 0; y < crop.height; ++y) {
    uint8_t* row = &buffer[y * row_bytes];
    jpeg_read_scanlines(&info, &row, 1);
    if (is_ink) ink_to_rgb(row, width, info.saw_Adobe_marker != 0);
  }
  // A file that does not end as a JPEG does may be cut off below the crop.
  if (!bytes.ends_with("\xFF\xD9")) {
    uint8_t* spare_row = &buffer[crop.height * row_bytes];
    while (info.output_scanline < info.output_height) jpeg_read_scanlines(&info, &spare_row, 1);
  }
  return {&buffer[3 * (crop.left - left)], {crop.height, crop.width}, row_bytes};
}

}  // namespace cnnbench
