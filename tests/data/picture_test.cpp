#include "data/pictures/picture.h"

#include <array>

#include <rapidcheck.h>

#include "base/file.h"
#include "support/files.h"

namespace cnnbench {
namespace {

Rectangle corner(Size /*size*/) { return {0, 0, 1, 1}; }

std::array<double, 3> means(const Pixels& pixels) {
  std::array<double, 3> result{};
  for (int64_t y = 0; y < pixels.size.height; ++y) {
    for (int64_t i = 0; i < 3 * pixels.size.width; ++i) result[i % 3] += pixels.row(y)[i];
  }
  for (double& sum : result) sum /= pixels.size.height * pixels.size.width;
  return result;
}

TEST(Picture, EveryKindDecodesAsInPillowOrIsRejected) {
  std::vector<uint8_t> buffer;
  for (const Row& row : read_table("images/expected.tsv")) {
    SCOPED_TRACE(row.at("file"));
    const std::string bytes = read_file(fixture("images/" + row.at("file")));
    if (row.at("decodes") == "no") {
      EXPECT_THROW(decode_picture(bytes, corner, buffer), BadPicture);
      continue;
    }
    const auto expect_means = [&](const Pixels& pixels, const std::string& prefix) {
      for (const int c : {0, 1, 2})
        EXPECT_NEAR(means(pixels)[c], std::stod(row.at(prefix + "rgb"[c])), 1.5) << prefix << c;
    };
    const Pixels pixels = decode_picture(bytes, whole_picture, buffer);
    EXPECT_EQ(pixels.size.width, std::stoi(row.at("width")));
    EXPECT_EQ(pixels.size.height, std::stoi(row.at("height")));
    expect_means(pixels, "mean_");
    const auto quarter = [](Size size) { return Rectangle{0, 0, (size.height + 1) / 2, (size.width + 1) / 2}; };
    expect_means(decode_picture(bytes, quarter, buffer), "topleft_");
  }
}

std::vector<std::filesystem::path> jpeg_layouts() {
  return {std::filesystem::directory_iterator(fixture("jpeg_layouts")), {}};
}

TEST(Picture, EveryJpegLayoutGivesTheSamePicture) {
  std::vector<uint8_t> buffer;
  const auto [red, green, blue] =
      means(decode_picture(read_file(fixture("jpeg_layouts/plain.jpg")), whole_picture, buffer));
  const double grey = 0.299 * red + 0.587 * green + 0.114 * blue;
  for (const std::filesystem::path& file : jpeg_layouts()) {
    const bool is_grey = file.filename().string().starts_with("grey");
    EXPECT_THAT(means(decode_picture(read_file(file), whole_picture, buffer)),
                testing::Pointwise(testing::DoubleNear(1.5),
                                   is_grey ? std::array{grey, grey, grey} : std::array{red, green, blue}))
        << file;
  }
}

TEST(Picture, DecodingACropGivesThePixelsOfTheWhole) {
  std::vector<std::filesystem::path> files = jpeg_layouts();
  for (const std::string name : {"baseline_420", "baseline_422", "baseline_444", "progressive", "greyscale", "ycck",
                                 "png_named_jpeg", "thin_1200x2", "thin_1x700"}) {
    files.push_back(fixture("images/" + name + ".JPEG"));
  }
  for (const std::string name : files) {
    const std::string bytes = read_file(name);
    std::vector<uint8_t> whole_buffer;
    const Pixels all = decode_picture(bytes, whole_picture, whole_buffer);
    EXPECT_TRUE(rc::check(name, [&] {
      const auto below = [](int64_t limit) { return *rc::gen::resize(100, rc::gen::inRange<int64_t>(0, limit)); };
      Rectangle area{below(all.size.height), below(all.size.width)};
      area.height = 1 + below(all.size.height - area.top);
      area.width = 1 + below(all.size.width - area.left);
      std::vector<uint8_t> buffer;
      const Pixels crop = decode_picture(bytes, [&](Size) { return area; }, buffer);
      for (int64_t y = 0; y < area.height; ++y)
        RC_ASSERT(std::equal(crop.row(y), crop.row(y) + 3 * area.width, all.crop(area).row(y)));
    }));
  }
}

TEST(Picture, ACutOffFileIsRejectedWhateverTheCrop) {
  std::vector<uint8_t> buffer;
  for (const std::string name : {"baseline_420.JPEG", "progressive.JPEG", "png_palette.png"}) {
    const std::string bytes = read_file(fixture("images/" + name));
    for (size_t length = 1; length < bytes.size() - 30; length += bytes.size() / 97) {
      EXPECT_THROW(decode_picture(bytes.substr(0, length), corner, buffer), BadPicture) << name << " cut to " << length;
    }
  }
}

TEST(Picture, NoJpegLayoutHidesACut) {
  std::vector<uint8_t> buffer;
  for (const std::filesystem::path& file : jpeg_layouts()) {
    SCOPED_TRACE(file);
    const std::string bytes = read_file(file);
    for (size_t scan = bytes.find("\xFF\xDA"); scan != std::string::npos; scan = bytes.find("\xFF\xDA", scan + 1))
      EXPECT_THROW(decode_picture(bytes.substr(0, scan), corner, buffer), BadPicture) << "before the scan at " << scan;
    for (size_t length = 2; length < bytes.size() - 30; length += bytes.size() / 23) {
      std::string cut = bytes.substr(0, length);
      EXPECT_THROW(decode_picture(cut, corner, buffer), BadPicture) << length;
      cut.resize(bytes.size());
      EXPECT_THROW(decode_picture(cut, corner, buffer), BadPicture) << length << ", and then zeros";
    }
  }
}

TEST(Picture, OtherFormatsAreNamed) {
  std::vector<uint8_t> buffer;
  const std::pair<std::string, std::string> kOthers[] = {{"1234ftypavif", "AVIF"},
                                                         {"1234ftypheic", "HEIC"},
                                                         {"version https://git-lfs.github.com/spec/v1", "Git LFS"},
                                                         {"BMW is a brand of cars", "it is not a JPEG"},
                                                         {read_file(fixture("images/float.tif")), "floating-point"}};
  for (const auto& [bytes, name] : kOthers)
    EXPECT_THAT([&] { decode_picture(bytes, corner, buffer); }, testing::ThrowsMessage<BadPicture>(HasSubstr(name)));
}

std::vector<int> values_of(const std::filesystem::path& file, const Appearance& appearance,
                           ChooseCrop crop = whole_picture) {
  std::vector<uint8_t> buffer;
  const Pixels pixels = decode_picture(read_file(file), crop, buffer, appearance, Dct::kExact);
  std::vector<int> values{static_cast<int>(100 * pixels.size.width)};
  for (int64_t y = 0; y < pixels.size.height; ++y)
    values.insert(values.end(), pixels.row(y), pixels.row(y) + 3 * pixels.size.width);
  return values;
}

Rectangle off_centre(Size /*size*/) { return {1, 2, 4, 7}; }
constexpr Appearance kOnWhite{.background = {{255, 255, 255}}};

TEST(Picture, TheOtherFormatsGivePillowsPixels) {
  for (const auto& file : std::filesystem::directory_iterator(fixture("picture_formats"))) {
    if (file.is_directory()) continue;
    SCOPED_TRACE(file.path());
    const std::filesystem::path pillows = fixture("picture_formats/pillow/" + file.path().filename().string() + ".png");
    EXPECT_EQ(values_of(file, {}), values_of(pillows, {}));
    EXPECT_EQ(values_of(file, kOnWhite, off_centre), values_of(pillows, kOnWhite, off_centre));

    const std::string bytes = read_file(file);
    std::vector<uint8_t> buffer;
    // Of several frames or pages, only the first is read.
    const size_t needed =
        bytes.size() * (file.path().stem() == "animated" || file.path().stem() == "pages" ? 3 : 8) / 10;
    for (size_t length = 1; length < needed; length += 7)
      EXPECT_THROW(decode_picture(bytes.substr(0, length), corner, buffer), BadPicture) << "cut to " << length;
  }
}

TEST(Picture, SixteenBitsOfAPpmAreBigEndian) {
  const TemporaryFolder folder;
  write_file(folder / "grey.pgm", "P5\n# 65535\n1 1\n65535\n\x20\xF0\n");
  write_file(folder / "colour.ppm", "P6 1 1 65535\n\x20\xF0\x30\xE0\x40\xD0");
  EXPECT_THAT(values_of(folder / "grey.pgm", {}), testing::ElementsAre(testing::_, 0x20, 0x20, 0x20));
  EXPECT_THAT(values_of(folder / "colour.ppm", {}), testing::ElementsAre(testing::_, 0x20, 0x30, 0x40));
}

TEST(Picture, ABackgroundShowsThroughByTheAlpha) {
  const std::filesystem::path file = fixture("picture_formats/alpha.png");  // Alpha rises from left to right.
  const std::vector<int> stored = values_of(file, {}), blended = values_of(file, kOnWhite);
  EXPECT_EQ(blended[1], 255);
  EXPECT_NEAR(blended[1 + 3 * 11], (stored[1 + 3 * 11] + 255) / 2.0, 1);
  EXPECT_EQ(blended.back(), stored.back());
  std::vector<uint8_t> buffer;
  EXPECT_TRUE(decode_picture(read_file(file), whole_picture, buffer).traits.is_transparent);
  EXPECT_FALSE(decode_picture(read_file(fixture("picture_formats/pillow/rgb.bmp.png")), whole_picture, buffer)
                   .traits.is_transparent);
}

TEST(Picture, EveryOrientationIsTurnedUprightIfAsked) {
  const std::filesystem::path upright = fixture("orientations/1.png");
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(fixture("orientations"))) {
    for (const ChooseCrop crop : {ChooseCrop(whole_picture), ChooseCrop(off_centre)}) {
      EXPECT_THAT(
          values_of(file, {.turns_upright = true}, crop),
          testing::Pointwise(testing::DoubleNear(file.extension() == ".jpg" ? 3 : 0), values_of(upright, {}, crop)))
          << file;
    }
    EXPECT_EQ(values_of(file, {}) == values_of(upright, {}), file == upright || file.extension() == ".tif") << file;
  }
}

TEST(Picture, NoFormatAllocatesForAHugeHeader) {
  const auto patched = [](const std::string& name, size_t offset, std::string_view bytes) {
    return read_file(fixture("picture_formats/" + name)).replace(offset, bytes.size(), bytes);
  };
  using namespace std::string_view_literals;
  for (const std::string& bytes :
       {patched("palette.gif", 6, "\xFF\xFF\xFF\xFF"), patched("rgb.tif", 18, "\0\0\0\1"sv),
        patched("rgb.bmp", 18, "\0\x30\0\0\0\x30"sv), patched("animated.webp", 24, "\0\x40\0\0\x40"sv),
        std::string("P6\n60000 60000\n255\n")}) {
    std::vector<uint8_t> buffer;
    EXPECT_THROW(decode_picture(bytes, whole_picture, buffer), BadPicture) << bytes.substr(0, 4);
    EXPECT_EQ(buffer.capacity(), 0);
  }
}

TEST(Picture, AJpegWithTrailingBytesOrNoEndMarkerIsWhole) {
  for (const std::string name : {"plain", "progressive", "scan_per_channel", "restarts", "lossless"}) {
    const std::string bytes = read_file(fixture("jpeg_layouts/" + name + ".jpg"));
    std::vector<uint8_t> buffer;
    const std::array<double, 3> expected = means(decode_picture(bytes, whole_picture, buffer));
    for (const std::string& other :
         {bytes + "\r\n<!-- served -->", bytes + std::string(99, '\0'), bytes.substr(0, bytes.size() - 2)})
      EXPECT_EQ(means(decode_picture(other, whole_picture, buffer)), expected) << name;
  }
}

TEST(Picture, AHugeHeaderAllocatesNothing) {
  std::vector<uint8_t> buffer;
  EXPECT_THAT([&] { decode_picture(read_file(fixture("images/header_60000x60000.JPEG")), whole_picture, buffer); },
              testing::ThrowsMessage<BadPicture>(HasSubstr("100 megapixels")));
  EXPECT_EQ(buffer.capacity(), 0);
}

}  // namespace
}  // namespace cnnbench
