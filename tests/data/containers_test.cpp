#include <absl/strings/str_split.h>
#include <rapidcheck.h>
#include <snappy.h>

#include "base/file.h"
#include "base/random.h"
#include "data/base/imagenet.h"
#include "data/shards/class_metadata.h"
#include "data/shards/extent.h"
#include "support/data.h"
#include "support/files.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

TEST(SnappyBlocks, AnyPartOfAStreamIsReadFromTheBlocksAroundIt) {
  Random random(1);
  std::string whole, stream;
  while (whole.size() < 400'000) {  // Noise, with repeats that become copies.
    const bool repeats = whole.size() > 100 && random.below(500) == 0;
    whole += repeats ? whole.substr(random.below(whole.size()), 90) : std::string(1, static_cast<char>(random.bits()));
  }
  snappy::Compress(whole.data(), whole.size(), &stream);
  const TemporaryFolder folder;
  write_file(folder / "file", "header" + stream);
  const InputFile file(folder / "file");
  const SnappyBlocks blocks(stream, 6);
  EXPECT_TRUE(rc::check([&] {
    const auto below = [](size_t limit) { return *rc::gen::resize(100, rc::gen::inRange<size_t>(0, limit)); };
    const size_t start = *rc::gen::element<size_t>(0, 1 << 16, below(whole.size())),
                 size = below(whole.size() - start + 1);
    const FileExtent extent = blocks.extent_of(start, size);
    std::string part;
    RC_ASSERT(read_extent(file, extent, part) && part == whole.substr(start, size));
    RC_ASSERT(extent.expanded_bytes < size + (2U << 16));
  }));
}

TEST(SnappyBlocks, ACopyAcrossABoundaryJoinsTheBlocks) {
  using namespace std::string_literals;
  // The length 65,540; a literal of 65,536 bytes; and a copy of 4 bytes from 2 back.
  const std::string stream = "\x84\x80\x04\xF4\xFF\xFF"s + std::string(65'534, '-') + "ab\x01\x02";
  const TemporaryFolder folder;
  write_file(folder / "file", stream);
  std::string part;
  EXPECT_TRUE(read_extent(InputFile(folder / "file"), SnappyBlocks(stream, 0).extent_of(65'536, 4), part));
  EXPECT_EQ(part, "abab");
}

std::vector<int64_t> widths_in(const DataSet& data) {
  const auto source = open_source(data, Split::kTraining);
  std::vector<int64_t> widths;
  Example example;
  std::vector<uint8_t> buffer;
  for (int64_t index = 0; index < source->size(); ++index) {
    source->read(index, example);
    widths.push_back(decode_picture(example.picture, whole_picture, buffer).size.width);
  }
  return widths;
}

TEST(Parquet, EveryWayToWriteItGivesTheSameExamples) {
  for (const std::string name : {"snappy", "plain", "pages_v2", "zstd", "delta", "texts", "two_labels"}) {
    SCOPED_TRACE(name);
    const DataSet data =
        data_in(fixture("parquet/" + name), {.label_feature = name == "two_labels" ? "fine_label" : ""});
    EXPECT_THAT(classes_in(data), ElementsAre("dog", "cat", "bird", "dog", "cat", "cat"));
    EXPECT_THAT(widths_in(data), ElementsAre(8, 9, 10, 11, 12, 13));
  }
  const DataSet renumbered = data_in(fixture("parquet/snappy"));
  EXPECT_EQ(classes_in(renumbered, Split::kValidation), classes_in(renumbered));
}

TEST(Parquet, IsReadInPlaceUnlessItsCompressionForbidsIt) {
  const auto copies = [] {
    std::error_code absent;
    return std::ranges::distance(fs::directory_iterator(cache_path("inflated shards", "").parent_path(), absent));
  };
  const TemporaryFolder folder;
  fs::copy(fixture("parquet"), folder.path(), fs::copy_options::recursive);
  const auto before = copies();
  for (const std::string name : {"snappy", "plain", "pages_v2"}) read_all(folder / name);
  EXPECT_EQ(copies(), before);
  read_all(folder / "zstd");
  EXPECT_EQ(copies(), before + 1);
}

TEST(Parquet, ATestSplitWithNoLabelsIsLeftOut) {
  const TemporaryFolder folder;
  fs::copy(fixture("parquet/plain/train-00000-of-00001.parquet"), folder.path());
  fs::copy(*fs::directory_iterator(fixture("parquet/unpublished")), folder / "test-00000-of-00001.parquet");
  const DataSet data = data_in(folder.path());
  EXPECT_FALSE(has_split(data, Split::kValidation));
  EXPECT_THAT(*data.remarks, testing::Contains(HasSubstr("are not published")));
}

TEST(Parquet, WhatIsUnclearOrDamagedIsRefused) {
  const auto refusal = [](const fs::path& folder) { return refusal_of([&] { read_all(folder); }); };
  EXPECT_THAT(refusal(fixture("parquet/two_labels")), HasSubstr(R"(each of ["fine_label", "coarse_label"] could be)"));
  EXPECT_THAT(refusal(fixture("parquet/unpublished")), HasSubstr("its class is not published"));
  EXPECT_THAT(refusal(fixture("parquet/paths_only")), HasSubstr("only their paths"));
  EXPECT_THAT(refusal(fixture("parquet")), HasSubstr("holds 9 data sets"));

  const TemporaryFolder folder;
  const std::string name = "train-00000-of-00001.parquet", whole = read_file(fixture("parquet/snappy/" + name));
  write_file(folder / name, "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_THAT(refusal(folder.path()), HasSubstr("Git LFS"));
  EXPECT_TRUE(rc::check([&](char byte) {
    const auto place = *rc::gen::resize(100, rc::gen::inRange<size_t>(0, whole.size()));
    write_file(folder / name, whole.substr(0, place));
    RC_ASSERT(refusal(folder.path()).find(name) != std::string::npos);
    write_file(folder / name, std::string(whole).replace(place, 1, 1, byte));
    refusal(folder.path());  // Any other exception fails the test.
  }));
}

class WebDataset : public testing::Test {
 protected:
  // Each file is NAME=TEXT.
  void pack(const std::string& shard, const std::string& files) {
    std::string names;
    for (const std::string_view file : absl::StrSplit(files, ' ')) {
      const std::pair<std::string, std::string> name_and_text = absl::StrSplit(file, '=');
      write_file(loose / name_and_text.first, name_and_text.second);
      names += " " + name_and_text.first;
    }
    fs::create_directories((folder / shard).parent_path());
    run_in(loose.path(), fmt::format("tar --auto-compress -b 1 -cf '{}'{}", (folder / shard).string(), names));
  }
  std::vector<std::string> classes(const DataRequest& request = {}) {
    return classes_in(data_in(folder.path(), request));
  }
  std::string refusal() {
    return refusal_of([&] { classes(); });
  }

  TemporaryFolder loose, folder;
};

TEST_F(WebDataset, GivesEachPictureWithItsLabel) {
  pack("train/0.tar", "README=x a.jpg=first a.cls=2 b.v2/b.cls=0 b.v2/b.png=second");
  pack("train/1.tar.gz", "c.cls=1 c.jpg=third ._c.jpg=litter");
  EXPECT_THAT(classes(), ElementsAre("2", "0", "1"));
  Example example;
  for (int64_t index = 0; const char* picture : {"first", "second", "third"}) {
    open_folder(folder.path())->read(index++, example);
    EXPECT_EQ(example.picture, picture);
  }
  write_file(folder / "classnames.txt",
             "\xEF\xBB\xBF"
             "crane\r\nsea lion\r\ncrane\r\n");
  EXPECT_THAT(classes(), ElementsAre("crane (2)", "crane", "sea lion"));
}

TEST_F(WebDataset, ChoosesAFieldOnlyIfNoOtherCouldBeMeant) {
  pack("0.tar", R"(a.jpg=x a.json={"width":9,"label":3})");
  EXPECT_THAT(classes(), ElementsAre("3"));
  pack("0.tar", R"(a.jpg=x a.seg.png=y a.json={"label":3,"category":4})");
  EXPECT_THAT(refusal(), HasSubstr("--image_feature=NAME"));
  EXPECT_THAT(refusal_of([&] { classes({.image_feature = "jpg"}); }), HasSubstr("--label_feature=NAME"));
  EXPECT_THAT(classes({.image_feature = "jpg", .label_feature = "category"}), ElementsAre("4"));
  pack("0.tar", "a.jpg=x a.txt=caption");
  EXPECT_THAT(refusal(), HasSubstr("looks like the class"));
  pack("0.tar", "a.jpg=x a.cls=cat");
  EXPECT_THAT(refusal(), HasSubstr("classnames.txt"));
}

TEST_F(WebDataset, RefusesAShardThatIsCutAnywhereOrOutOfOrder) {
  pack("train-0.tar", "a.jpg=x a.cls=1");
  pack("train-1.tar", "b.jpg=x b.cls=1 c.jpg=x d.jpg=x c.cls=1 d.cls=1");
  EXPECT_THAT(refusal(), HasSubstr("must follow each other"));
  pack("train-1.tar", "b.jpg=x b.cls=1 c.cls=1 c.jpg=x");
  const std::string whole = read_file(folder / "train-1.tar");
  for (size_t length = 256; length <= 8 * 512; length += 256) {
    write_file(folder / "train-1.tar", whole.substr(0, length));
    EXPECT_THAT(refusal(), HasSubstr("train-1.tar is damaged")) << length;
  }
  fs::remove(folder / "train-1.tar");
  write_file(folder / "train-2.tar", whole + whole);
  testing::internal::CaptureStderr();
  EXPECT_EQ(classes().size(), 5);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("lacks the shard 1 of train-*"));
}

TEST(ClassMetadata, ImageNetsNamesBecomeItsSynsetsOnlyInItsOrder) {
  const auto read = [](const std::vector<std::string>& names) {
    return class_names_in_info(nlohmann::json{{"features", {{"label", {{"names", names}}}}}}.dump(), "label");
  };
  std::vector<std::string> names = imagenet_names();
  names[0] = "tench, Tinca tinca";
  names[517] = "crane2";
  EXPECT_EQ(read(names), imagenet_synsets());
  std::ranges::reverse(names);
  EXPECT_EQ(read(names).back(), "tench, Tinca tinca");
}

}  // namespace
}  // namespace cnnbench
