#include "data/base/imagenet.h"

#include <algorithm>

#include <gmock/gmock.h>

namespace cnnbench {
namespace {

TEST(ImageNet, HasAThousandClassesInTheOrderOfTheirSynsets) {
  ASSERT_EQ(std::ssize(imagenet_synsets()), kImageNetClasses);
  EXPECT_TRUE(std::ranges::is_sorted(imagenet_synsets()));
  EXPECT_EQ(imagenet_names().front(), "tench");
  EXPECT_EQ(imagenet_names()[217], "English springer");
}

TEST(ImageNet, AFolderIsNamedBySynsetOrByNumber) {
  for (const char* folder : {"n02102040", "217", "00217"}) EXPECT_EQ(imagenet_output(folder), 217) << folder;
  for (const char* folder : {"", "tench", "n02102041", "1000", "-1", "+1", " 1", "99999999999999999999"})
    EXPECT_EQ(imagenet_output(folder), std::nullopt) << folder;
  EXPECT_EQ(imagenet_output("1000", 1), 999);
  EXPECT_EQ(imagenet_output("0", 1), std::nullopt);
}

}  // namespace
}  // namespace cnnbench
