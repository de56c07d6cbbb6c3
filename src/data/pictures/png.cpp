#include <cstring>

#include <absl/cleanup/cleanup.h>
#include <png.h>

#include "data/pictures/formats.h"

// libpng's callbacks throw through its C frames, which Linux's unwind tables allow.
namespace cnnbench {
namespace {

png_structp make_png_reader() {
  return png_create_read_struct_2(
      PNG_LIBPNG_VER_STRING, nullptr, [](png_structp, const char* message) { throw BadPicture(message); },
      [](png_structp, const char*) {}, nullptr, [](png_structp, size_t bytes) { return operator new(bytes); },
      [](png_structp, void* memory) { operator delete(memory); });
}

void take_bytes(png_structp png, png_bytep to, size_t count) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (count > rest.size()) throw BadPicture("it is cut off");
  std::memcpy(to, rest.data(), count);
  rest.remove_prefix(count);
}

}  // namespace

Raster decode_png(const Decoding& decoding) {
  std::string_view bytes = decoding.bytes;
  png_structp png = make_png_reader();
  png_infop info = png_create_info_struct(png);
  const absl::Cleanup release = [&] { png_destroy_read_struct(&png, &info, nullptr); };
  png_set_read_fn(png, &bytes, take_bytes);
  png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // We limit the area instead.
  // Text chunks and colour profiles are not even decompressed.
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT, reinterpret_cast<png_const_bytep>("eXIf"), 1);
  png_read_info(png, info);
  const Size size{png_get_image_height(png, info), png_get_image_width(png, info)};
  png_uint_32 exif_bytes = 0;
  png_bytep exif = nullptr;
  png_get_eXIf_1(png, info, &exif_bytes, &exif);
  const Rectangle crop = decoding.choose_crop({size, {reinterpret_cast<const char*>(exif), exif_bytes}});

  png_set_expand(png);
  png_set_strip_16(png);
  png_set_gray_to_rgb(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);

  const Raster rows = make_raster(decoding, {crop.height, size.width}, png_get_channels(png, info));
  for (int pass = 0; pass < passes; ++pass) {
    for (int64_t y = 0; y < size.height; ++y) {
      const bool is_wanted = y >= crop.top && y < crop.top + crop.height;
      png_read_row(png, is_wanted ? rows.row(y - crop.top) : nullptr, nullptr);
    }
  }
  return rows.crop({0, crop.left, crop.height, crop.width});
}

}  // namespace cnnbench
