#include <cstring>

#include <absl/cleanup/cleanup.h>
#include <png.h>

#include "data/picture.h"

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

Pixels decode_png(std::string_view bytes, ChooseCrop choose_crop, std::vector<uint8_t>& buffer) {
  png_structp png = make_png_reader();
  png_infop info = png_create_info_struct(png);
  const absl::Cleanup release = [&] { png_destroy_read_struct(&png, &info, nullptr); };
  png_set_read_fn(png, &bytes, take_bytes);
  png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // We limit the area instead.
  // Text chunks and colour profiles are not even decompressed.
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
  png_read_info(png, info);
  const Size size{png_get_image_height(png, info), png_get_image_width(png, info)};
  const Rectangle crop = choose_crop(size);

  png_set_expand(png);
  png_set_strip_16(png);
  png_set_strip_alpha(png);
  png_set_gray_to_rgb(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);

  const int64_t row_bytes = 3 * size.width;
  if (std::ssize(buffer) < crop.height * row_bytes) buffer.resize(crop.height * row_bytes);
  for (int pass = 0; pass < passes; ++pass) {
    for (int64_t y = 0; y < size.height; ++y) {
      const bool is_wanted = y >= crop.top && y < crop.top + crop.height;
      png_read_row(png, is_wanted ? &buffer[(y - crop.top) * row_bytes] : nullptr, nullptr);
    }
  }
  return {&buffer[3 * crop.left], {crop.height, crop.width}, row_bytes};
}

}  // namespace cnnbench
