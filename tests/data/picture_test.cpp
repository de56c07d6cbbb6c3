#include "data/picture.h"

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
  EXPECT_THAT([&] { decode_picture("RIFF1234WEBPVP8 ", corner, buffer); },
              testing::ThrowsMessage<BadPicture>(HasSubstr("but a WebP")));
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
