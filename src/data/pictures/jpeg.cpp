#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include <absl/cleanup/cleanup.h>
#include <jpeglib.h>
// This must follow jpeglib.h, whose version determines the message numbers.
#include <jerror.h>

#include "data/pictures/formats.h"

// libjpeg's callbacks throw through its C frames, which Linux's unwind tables allow.
namespace cnnbench {
namespace {

// Each scan of a progressive picture costs a pass over all of it, and real ones have about ten.
constexpr int kMaxScans = 500;

[[noreturn]] void throw_error(j_common_ptr info) {
  if (info->err->msg_code == JERR_OUT_OF_MEMORY || info->err->msg_code == JERR_NO_BACKING_STORE) throw std::bad_alloc();
  std::array<char, JMSG_LENGTH_MAX> message{};
  info->err->format_message(info, message.data());
  throw BadPicture(message.data());
}

constexpr const char* kCutOffJpeg = "it is cut off or has a gap";

// libjpeg only warns about damage, and then pads the picture with grey or decodes noise. An early end of the data is
// not damage by itself, because a picture may lack only its end marker.
struct Warnings : jpeg_error_mgr {
  Warnings() {
    jpeg_std_error(this);
    error_exit = throw_error;
    emit_message = [](j_common_ptr info, int level) {
      if (level < 0) static_cast<Warnings*>(info->err)->check();
    };
  }

  void check() {
    if (msg_code == JWRN_HUFF_BAD_CODE || msg_code == JWRN_ARITH_BAD_CODE) throw BadPicture("its data is corrupt");
    // Zeros in place of the end marker come from an interrupted download. Other bytes there are a camera's notes.
    const bool is_padded = msg_code == JWRN_EXTRANEOUS_DATA && has_run_out && ends_with_zeros;
    if (msg_code == JWRN_HIT_MARKER || msg_code == JWRN_MUST_RESYNC || is_padded) throw BadPicture(kCutOffJpeg);
    has_run_out |= msg_code == JWRN_JPEG_EOF;
  }

  bool has_run_out = false;
  bool ends_with_zeros = false;
};

void limit_scans(j_common_ptr info) {
  if (reinterpret_cast<j_decompress_ptr>(info)->input_scan_number > kMaxScans)
    throw BadPicture("it has too many scans");
}

// Converts in place. Adobe's programs, which write nearly all CMYK files, store inverted ink values.
void ink_to_rgb(uint8_t* row, int64_t pixels, bool inverted) {
  const int flip = inverted ? 0 : 255;
  for (int64_t x = 0; x < pixels; ++x) {
    const int white = row[4 * x + 3] ^ flip;
    for (int c = 0; c < 3; ++c) row[3 * x + c] = ((row[4 * x + c] ^ flip) * white + 127) / 255;
  }
}

void grey_to_rgb(uint8_t* row, int64_t pixels) {
  for (int64_t x = pixels - 1; x >= 0; --x) std::fill_n(&row[3 * x], 3, uint8_t{row[x]});
}

// The constructor reads the header.
class Decompressor : public jpeg_decompress_struct {
 public:
  explicit Decompressor(std::string_view bytes) : jpeg_decompress_struct{} {
    warnings_.ends_with_zeros = bytes.ends_with(std::string_view("\0\0", 2));
    err = &warnings_;
    jpeg_create_decompress(this);
    release_.reset(this);
    progress = &progress_;
    jpeg_mem_src(this, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
    jpeg_save_markers(this, JPEG_APP0 + 1, 0xFFFF);
    jpeg_read_header(this, TRUE);
  }

  std::string_view exif() const {
    for (jpeg_saved_marker_ptr marker = marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view text(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (text.starts_with("Exif")) return text;
    }
    return {};
  }

  // A lossless picture stores its predictor in the field where others store their first coefficient.
  bool is_lossless() const { return progressive_mode == 0 && Ss != 0 && quant_tbl_ptrs[0] == nullptr; }

  // Call this after all scans are read. libjpeg does not warn about a file that is cut between scans, and arithmetic
  // coding may end anywhere.
  void require_all_scans() const {
    for (int c = 0; c < num_components && !is_lossless(); ++c) {
      const bool is_coarse = progressive_mode != 0 && std::ranges::count(coef_bits[c], 0) < DCTSIZE2;
      if (comp_info[c].quant_table == nullptr || (is_coarse && warnings_.has_run_out)) throw BadPicture(kCutOffJpeg);
    }
  }
  void read_to_the_end(uint8_t* spare_row) {
    while (output_scanline < output_height) jpeg_read_scanlines(this, &spare_row, 1);
    if (arith_code != 0 && warnings_.has_run_out) throw BadPicture(kCutOffJpeg);
    jpeg_finish_decompress(this);
  }

 private:
  Warnings warnings_;
  jpeg_progress_mgr progress_{.progress_monitor = limit_scans};
  std::unique_ptr<jpeg_decompress_struct, decltype(&jpeg_destroy_decompress)> release_{nullptr,
                                                                                       jpeg_destroy_decompress};
};

bool has_end_marker(std::string_view bytes) { return bytes.ends_with("\xFF\xD9"); }

}  // namespace

Raster decode_jpeg(const Decoding& decoding) {
  Decompressor jpeg(decoding.bytes);
  const Rectangle crop = decoding.choose_crop({{jpeg.image_height, jpeg.image_width}, jpeg.exif()});
  const bool is_lossless = jpeg.is_lossless();  // libjpeg then neither crops, skips nor converts colours.
  jpeg.out_color_space = jpeg.num_components == 4                  ? JCS_CMYK
                         : jpeg.num_components == 1 && is_lossless ? JCS_GRAYSCALE
                                                                   : JCS_RGB;
  jpeg.dct_method = decoding.dct == Dct::kFast ? JDCT_IFAST : JDCT_ISLOW;
  jpeg_start_decompress(&jpeg);
  jpeg.require_all_scans();

  JDIMENSION left = 0, width = jpeg.output_width;
  if (!is_lossless) {
    // Chroma is interpolated from neighbouring pixels. The margin makes the crop's edges identical to those of a full
    // decode.
    constexpr int64_t kMargin = 4;
    left = std::max<int64_t>(crop.left - kMargin, 0);
    width = std::min<int64_t>(crop.left + crop.width + kMargin, width) - left;
    jpeg_crop_scanline(&jpeg, &left, &width);  // Widens the range to whole blocks.
    jpeg_skip_scanlines(&jpeg, crop.top);
  }
  const int64_t row_bytes = int64_t{width} * std::max(jpeg.output_components, 3);
  uint8_t* buffer = decoding.reserve((crop.height + 1) * row_bytes);

  while (jpeg.output_scanline < crop.top + crop.height) {
    uint8_t* row = &buffer[std::max<int64_t>(jpeg.output_scanline - crop.top, 0) * row_bytes];
    jpeg_read_scanlines(&jpeg, &row, 1);
    if (jpeg.out_color_space == JCS_CMYK) ink_to_rgb(row, width, jpeg.saw_Adobe_marker != 0);
    if (jpeg.out_color_space == JCS_GRAYSCALE) grey_to_rgb(row, width);
  }
  // A file with no end marker may be cut off below the crop.
  if (!has_end_marker(decoding.bytes)) jpeg.read_to_the_end(&buffer[crop.height * row_bytes]);
  return {&buffer[3 * (crop.left - left)], {crop.height, crop.width}, row_bytes, 3};
}

bool is_plain_jpeg(std::string_view bytes) {
  if (!bytes.starts_with(kJpegSignature) || !has_end_marker(bytes)) return false;
  const Decompressor jpeg(bytes);
  return jpeg.num_components != 4 && jpeg.arith_code == 0 && !jpeg.is_lossless();
}

std::string encode_jpeg(const Pixels& pixels, int quality) {
  Warnings warnings;
  jpeg_compress_struct jpeg{};
  jpeg.err = &warnings;
  jpeg_create_compress(&jpeg);
  const std::unique_ptr<jpeg_compress_struct, decltype(&jpeg_destroy_compress)> release(&jpeg, jpeg_destroy_compress);
  jpeg.image_height = pixels.size.height;
  jpeg.image_width = pixels.size.width;
  jpeg.input_components = 3;
  jpeg.in_color_space = JCS_RGB;
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, quality, TRUE);
  if (quality == 100) jpeg.comp_info[0].h_samp_factor = jpeg.comp_info[0].v_samp_factor = 1;

  uint8_t* bytes = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&jpeg, &bytes, &size);
  const absl::Cleanup free_bytes = [&] {
    jpeg.dest->term_destination(&jpeg);  // Updates the pointer to the output, which may have moved.
    std::free(bytes);
  };
  jpeg_start_compress(&jpeg, TRUE);
  while (jpeg.next_scanline < jpeg.image_height) {
    auto* row = const_cast<uint8_t*>(pixels.row(jpeg.next_scanline));
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  return {bytes, bytes + size};
}

}  // namespace cnnbench
