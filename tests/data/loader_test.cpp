#include "data/loader.h"

#include <algorithm>
#include <numeric>

#include <rapidcheck.h>

#include "base/parallel.h"
#include "support/data.h"
#include "support/files.h"

namespace cnnbench {
namespace {

std::vector<int64_t> epoch_of(Order& order, int64_t epoch, int64_t examples) {
  std::vector<int64_t> indices(examples);
  for (int64_t i = 0; i < examples; ++i) indices[i] = order.at(epoch * examples + i);
  return indices;
}

TEST(Order, EachEpochHasEveryExampleOnceWhereverTheStreamStarts) {
  EXPECT_TRUE(rc::check([](uint64_t seed) {
    const int64_t examples = *rc::gen::element(1, 24, 33, 1000, 10'241);
    Order order(examples, Random(seed));
    const std::vector<int64_t> first = epoch_of(order, 0, examples);
    std::vector<int64_t> second = epoch_of(order, 1, examples);
    Order resumed(examples, Random(seed));
    RC_ASSERT(epoch_of(resumed, 1, examples) == second);
    RC_ASSERT(examples == 1 || first != second);
    std::ranges::sort(second);
    for (int64_t i = 0; i < examples; ++i) RC_ASSERT(second[i] == i);
  }));
}

TEST(Order, MixesShardsOfOneClassEachYetReadsFewPlaces) {
  constexpr int64_t kExamples = 1'281'167;
  Order order(kExamples, Random(1));
  for (const int64_t start : {int64_t{0}, kExamples - 256}) {
    std::set<int64_t> classes;
    for (int64_t i = 0; i < 256; ++i) classes.insert(order.at(start + i) * 1000 / kExamples);
    EXPECT_GT(classes.size(), 140);
  }
  std::set<int64_t> blocks;
  for (int64_t i = 0; i < 10'000; ++i) blocks.insert(order.at(i) / Order::kBlock);
  EXPECT_LE(blocks.size(), Order::kWindow / Order::kBlock + 1);
}

struct Stream {
  std::vector<float> images;
  std::vector<int32_t> labels;
  int64_t skipped = 0;
  bool operator==(const Stream&) const = default;
};

Stream load(const std::string& name, LoaderOptions options, int batches, uint64_t seed = 1) {
  const auto source = open_folder(fixture("tfrecords/" + name));
  options.preprocessing = {.image_size = 9, .resize = std::nullopt, .distortions = true};
  Loader loader(*source, options, Random(seed));
  Stream stream;
  for (int i = 0; i < batches; ++i) {
    const Batch batch = loader.next();
    stream.images.insert(stream.images.end(), batch.images.begin(), batch.images.end());
    stream.labels.insert(stream.labels.end(), batch.labels.begin(), batch.labels.end());
  }
  stream.skipped = loader.skipped_examples().size();
  return stream;
}

TEST(Loader, TheStreamDependsOnlyOnTheSeedAndThePosition) {
  const Stream stream = load("bad_images", {.batch = 10}, 6);
  EXPECT_EQ(load("bad_images", {.batch = 60}, 1), stream) << "a set smaller than a batch repeats";
  EXPECT_EQ(load("bad_images", {.batch = 3, .private_threads = 3}, 20), stream);
  const Stream resumed = load("bad_images", {.batch = 10, .first_position = 30}, 3);
  EXPECT_TRUE(std::ranges::equal(resumed.images, std::span(stream.images).last(stream.images.size() / 2)));
  EXPECT_NE(load("bad_images", {.batch = 10}, 6, 2).labels, stream.labels);
}

TEST(Loader, AnEpochHasEveryLabel) {
  const Stream stream = load("clean", {.batch = 8}, 3);
  EXPECT_EQ(std::accumulate(stream.labels.begin(), stream.labels.end(), 0), 9396);
  EXPECT_GE(std::ranges::min(stream.images), -1);
  EXPECT_LE(std::ranges::max(stream.images), 1);
}

TEST(Loader, AnEvaluationPassHasEachUsableExampleOnce) {
  const Stream stream = load("bad_images", {.batch = 5, .batches_in_pass = 6}, 12);
  EXPECT_EQ(std::ranges::count(stream.labels, kNoLabel), 2 * (30 - 24));
  EXPECT_EQ(std::accumulate(stream.labels.begin(), stream.labels.begin() + 30, 6), 9396);
  EXPECT_TRUE(std::ranges::equal(std::span(stream.labels).first(30), std::span(stream.labels).last(30)));
  EXPECT_EQ(stream.skipped, 4);
}

TEST(Loader, AShortEvaluationIsSpreadOverTheSet) {
  const auto source = open_folder(fixture("folders/clean"));
  Loader loader(*source, {.batch = 4, .preprocessing = {.image_size = 8}, .batches_in_pass = 1}, Random(1));
  EXPECT_THAT(loader.next().labels, testing::ElementsAre(0, 1, 2, 3));
}

TEST(Loader, SkipsAPictureThatCannotBeRead) {
  const TemporaryFolder temporary;
  const std::filesystem::path folder = class_folders("clean", temporary);
  std::filesystem::create_symlink("gone.jpg", folder / "train/n90000001/0.jpg");
  const auto source = open_folder(folder);
  Loader loader(*source, {.batch = 25, .preprocessing = {.image_size = 8}}, Random(1));
  testing::internal::CaptureStderr();
  loader.next();
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("0.jpg: No such file"));
  EXPECT_EQ(loader.skipped_examples().size(), 1);
}

TEST(Loader, NamesAndCountsEachBadPictureOnce) {
  testing::internal::CaptureStderr();
  EXPECT_EQ(load("bad_images", {.batch = 28}, 3).skipped, 4);
  const std::string notices = testing::internal::GetCapturedStderr();
  EXPECT_EQ(std::ranges::count(notices, '\n'), 4);
  EXPECT_THAT(notices, HasSubstr("train-00000-of-00004 at offset"));
}

TEST(Loader, PassesOnDamageFromItsThread) {
  for (const int threads : {0, 2}) {
    EXPECT_THAT(refusal_of([&] { load("flipped_byte", {.batch = 8, .private_threads = threads}, 3); }),
                HasSubstr("fails its checksum"));
  }
}

TEST(Loader, GivesUpOnASetWithNoUsablePicture) {
  struct Useless : Source {
    int64_t size() const override { return 3; }
    void read(int64_t /*index*/, Example& example) const override { example = {"GIF89a"}; }
    int64_t stored_bytes() const override { return 18; }
    std::string locate(int64_t /*index*/) const override { return "somewhere"; }
  } source;
  EXPECT_THAT(refusal_of([&] { Loader(source, {.batch = 2}, Random(1)).next(); }),
              HasSubstr("neither a JPEG nor a PNG"));
}

TEST(Synthetic, HasOneBatchOfNoiseAndNewLabelsEveryStep) {
  const auto input = make_synthetic_input({.batch = 200, .image_size = 8, .classes = 11}, Random(1));
  const Batch first = input->next();
  EXPECT_NEAR(std::ranges::min(first.images), 7.1, 0.1);
  EXPECT_NEAR(std::ranges::max(first.images), 246.9, 0.1);
  const std::vector<int32_t> labels(first.labels.begin(), first.labels.end());
  EXPECT_EQ(std::ranges::min(labels), 0);
  EXPECT_EQ(std::ranges::max(labels), 9);
  const Batch second = input->next();
  EXPECT_TRUE(second.images.empty());
  EXPECT_FALSE(std::ranges::equal(second.labels, labels));
}

}  // namespace
}  // namespace cnnbench
