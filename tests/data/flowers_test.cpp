#include "base/file.h"
#include "support/data.h"
#include "support/files.h"

namespace cnnbench {
namespace {

class Flowers : public testing::Test {
 protected:
  Flowers() {
    std::filesystem::copy(fixture("flowers"), folder.path());
    for (int number = 1; number <= 6; ++number)
      write_file(folder / fmt::format("jpg/image_{:05}.jpg", number), read_file(fixture("jpeg_layouts/plain.jpg")));
  }

  TemporaryFolder folder;
};

TEST_F(Flowers, TrainOnTheLargeSplitWithLabelsFromZero) {
  EXPECT_EQ(data_in(folder.path()).labels.classes, 102);
  EXPECT_THAT(read_all(folder.path()), testing::FieldsAre(3, 76 + 101 + 0, ""));
  EXPECT_THAT(read_all(folder.path(), Split::kValidation), testing::FieldsAre(2, 76 + 4, ""));
}

TEST_F(Flowers, NameWhatIsMissingOrCutOff) {
  const std::string labels = read_file(folder / "imagelabels.mat");
  for (size_t length = 0; length < labels.size() - 8; length += 5) {
    write_file(folder / "imagelabels.mat", labels.substr(0, length));
    EXPECT_THAT(refusal_of([&] { read_all(folder.path()); }), HasSubstr("imagelabels.mat")) << length;
  }
  write_file(folder / "imagelabels.mat", labels);
  std::filesystem::remove_all(folder / "jpg");
  EXPECT_THAT(refusal_of([&] { read_all(folder.path()); }), HasSubstr("Unpack 102flowers.tgz"));
}

TEST_F(Flowers, RefuseCellsWhichCouldNestWithoutEnd) {
  const std::array<uint32_t, 12> cell{14, 40, 6, 8, 1, 0, 5, 8, 0, 0, 1, 0};
  write_file(folder / "setid.mat", read_file(folder / "setid.mat").append(bytes_of<const uint32_t>(cell)));
  EXPECT_THAT(refusal_of([&] { read_all(folder.path()); }), HasSubstr("nests cells"));
}

}  // namespace
}  // namespace cnnbench
