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

// Checkpoints hold only a position, so no release may change this.
TEST(Order, IsBlocksShuffledAndThenWindows) {
  for (const int64_t examples : {1, 31, 32, 10'240, 10'241, 54'321}) {
    Random random = Random(7) / 2;
    std::vector<int64_t> blocks((examples + 31) / 32), expected;
    std::iota(blocks.begin(), blocks.end(), 0);
    random.shuffle(std::span(blocks));
    for (const int64_t block : blocks) {
      for (int64_t index = 32 * block; index < std::min(32 * block + 32, examples); ++index) expected.push_back(index);
    }
    const int64_t windows = (examples + 10'239) / 10'240;
    for (int64_t window = 0; window < windows; ++window)
      random.shuffle(std::span(expected).first(examples * (window + 1) / windows).subspan(examples * window / windows));
    Order order(examples, Random(7));
    EXPECT_EQ(epoch_of(order, 2, examples), expected) << examples;
  }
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

struct ExampleStream {
  std::vector<float> images;
  std::vector<int32_t> labels;
  int64_t skipped = 0;
  bool operator==(const ExampleStream&) const = default;
};

ExampleStream load(const std::string& name, LoaderOptions options, int batches, uint64_t seed = 1) {
  const auto source = open_folder(fixture("tfrecords/" + name));
  options.preprocessing = {.image_size = 9, .resize = std::nullopt, .distortions = true};
  Loader loader(*source, options, Random(seed));
  ExampleStream stream;
  for (int i = 0; i < batches; ++i) {
    const Batch batch = loader.next();
    stream.images.insert(stream.images.end(), batch.images.begin(), batch.images.end());
    stream.labels.insert(stream.labels.end(), batch.labels.begin(), batch.labels.end());
  }
  stream.skipped = loader.skipped_examples().size();
  return stream;
}

TEST(Loader, TheStreamDependsOnlyOnTheSeedAndThePosition) {
  const ExampleStream stream = load("bad_images", {.batch = 10}, 6);
  EXPECT_EQ(load("bad_images", {.batch = 60}, 1), stream) << "a set smaller than a batch repeats";
  EXPECT_EQ(load("bad_images", {.batch = 3, .private_threads = 3}, 20), stream);
  const ExampleStream resumed = load("bad_images", {.batch = 10, .first_position = 30}, 3);
  EXPECT_TRUE(std::ranges::equal(resumed.images, std::span(stream.images).last(stream.images.size() / 2)));
  EXPECT_NE(load("bad_images", {.batch = 10}, 6, 2).labels, stream.labels);
}

TEST(Loader, DecodesStraightIntoItsDestination) {
  std::vector<float> destination(10 * 9 * 9 * 3);
  const ExampleStream stream = load("bad_images", {.batch = 10, .destination = destination}, 3);
  EXPECT_EQ(stream, load("bad_images", {.batch = 10}, 3));
  EXPECT_TRUE(std::ranges::equal(destination, std::span(stream.images).last(destination.size())));
}

// Black CIFAR pictures, side by side in a store that notes what it is asked.
struct Spy : Source {
  int64_t size() const override { return 30'000; }
  int64_t stored_bytes() const override { return size(); }
  uint64_t fingerprint() const override { return 0; }
  bool is_packed() const override { return true; }
  std::string locate(int64_t /*index*/) const override { return ""; }
  void prefetch(int64_t index) const override { announced.push_back(index); }
  void read(int64_t index, Example& example) const override {
    taken.push_back(index);
    std::this_thread::sleep_for(delay);
    example = {.picture = std::string(3 * kCifarSide * kCifarSide, '\0'), .is_cifar_planes = true};
  }

  std::chrono::milliseconds delay{0};
  mutable std::vector<int64_t> announced, taken;
};

TEST(Loader, AsksForItsShareOfTheNextWindowInTheOrderOfStorage) {
  Spy source;
  {
    Loader loader(source,
                  {.batch = 100, .preprocessing = {.pipeline = Pipeline::kCifar, .image_size = 1}, .share = {1, 4}},
                  Random(1));
    for (int step = 0; step < 50; ++step) loader.next();
  }
  for (const size_t start : {0, 2500}) {
    const std::span taken = std::span(source.taken).subspan(start, 2500);
    std::ranges::sort(taken);
    EXPECT_TRUE(std::ranges::equal(std::span(source.announced).subspan(start, 2500), taken));
  }
  EXPECT_LE(source.announced.size(), source.taken.size() + 2500);
}

TEST(Loader, KnowsWhenItWaitsForStorage) {
  for (const int threads : {0, 1}) {
    Spy source;
    source.delay = std::chrono::milliseconds(300);
    Loader loader(
        source,
        {.batch = 1, .preprocessing = {.pipeline = Pipeline::kCifar, .image_size = 1}, .private_threads = threads},
        Random(1));
    EXPECT_GT(loader.next().storage_wait_seconds, 0.1);
  }
}

// Its first picture is large, and cannot be decoded. The example that replaces it arrives only once a picture of a
// later batch has been replaced too, so a loader that waits at the end of each batch would never get it.
struct Stalling : Source {
  static constexpr int64_t kBatch = 4;

  int64_t size() const override { return 1000; }
  int64_t stored_bytes() const override { return size(); }
  uint64_t fingerprint() const override { return 0; }
  std::string locate(int64_t /*index*/) const override { return ""; }
  void read(int64_t index, Example& example) const override {
    example = {.picture = std::string(3 * kCifarSide * kCifarSide, static_cast<char>(index)), .is_cifar_planes = true};
    std::unique_lock lock(mutex);
    if (reader == std::thread::id()) reader = std::this_thread::get_id();
    if (reader == std::this_thread::get_id()) {
      if (read_in_order == 0) example = {std::string(1 << 20, '?')};
      if (read_in_order++ == 3 * kBatch) example = {"?"};
      return;
    }
    ++replacements;
    changed.notify_all();
    if (is_stalling)
      has_waited_in_vain |= !changed.wait_for(lock, std::chrono::seconds(60), [&] { return replacements > 1; });
  }

  bool is_stalling = true;
  mutable std::mutex mutex;
  mutable std::condition_variable changed;
  mutable std::thread::id reader;
  mutable int read_in_order = 0, replacements = 0;
  mutable bool has_waited_in_vain = false;
};

TEST(Loader, GoesOnWithLaterBatchesWhileOnePictureIsSlow) {
  const auto images_from = [](Stalling& source, int private_threads) {
    std::vector<float> destination(Stalling::kBatch * 3), images;
    Loader loader(source,
                  {.batch = Stalling::kBatch,
                   .preprocessing = {.pipeline = Pipeline::kCifar, .image_size = 1},
                   .private_threads = private_threads,
                   .destination = destination},
                  Random(1));
    for (int step = 0; step < 6; ++step) std::ranges::copy(loader.next().images, std::back_inserter(images));
    return images;
  };
  Stalling quick;
  quick.is_stalling = false;
  const std::vector<float> expected = images_from(quick, 1);
  set_thread_count(2);
  for (const int private_threads : {2, 0}) {
    if (private_threads == 0 && std::getenv("OMP_THREAD_LIMIT") != nullptr) continue;  // The pool then has one thread.
    Stalling source;
    EXPECT_EQ(images_from(source, private_threads), expected);
    EXPECT_FALSE(source.has_waited_in_vain) << private_threads;
  }
}

TEST(Loader, AnEpochHasEveryLabel) {
  const ExampleStream stream = load("clean", {.batch = 8}, 3);
  EXPECT_EQ(std::accumulate(stream.labels.begin(), stream.labels.end(), 0), 9396);
  EXPECT_GE(std::ranges::min(stream.images), -1);
  EXPECT_LE(std::ranges::max(stream.images), 1);
}

TEST(Loader, AnEvaluationPassHasEachUsableExampleOnce) {
  const ExampleStream stream = load("bad_images", {.batch = 5, .batches_in_pass = 6}, 12);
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
    uint64_t fingerprint() const override { return 0; }
    std::string locate(int64_t /*index*/) const override { return "somewhere"; }
  } source;
  EXPECT_THAT(refusal_of([&] { Loader(source, {.batch = 2}, Random(1)).next(); }), HasSubstr("cut off"));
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
