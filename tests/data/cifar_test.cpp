#include <absl/strings/str_replace.h>
#include <rapidcheck.h>

#include "base/file.h"
#include "support/data.h"
#include "support/files.h"

namespace cnnbench {
namespace {

using namespace std::string_literals;

std::string two_pictures() {
  std::string bytes(2 * 3072, '\0');
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(i * 7 % 251);
  return bytes;
}

// With the instructions that Python 2 writes, as in the published files.
std::string python_2_pickle() {
  return "\x80\x02}q\x01(U\x04"
         "dataq\x02"
         "cnumpy.core.multiarray\n_reconstruct\nq\x03"
         "cnumpy\nndarray\nq\x04K\0\x85U\x01"
         "b\x87Rq\x05(K\x01K\x02M\0\x0c\x86"
         "cnumpy\ndtype\nq\x06U\x02u1K\0K\x01\x87Rq\x07(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\0tb\x89T\0\x18\0\0"s +
         two_pictures() +
         "tbU\x06labelsq\x08]q\x09(K\x03K\x09"
         "eu.";
}

class Cifar : public testing::Test {
 protected:
  std::unique_ptr<Source> open(const std::string& bytes, const std::string& name = "test_batch") {
    write_file(folder / name, bytes);
    return open_folder(folder.path(), Split::kValidation, {11});
  }

  static void expect_both_pictures(const Source& source) {
    ASSERT_EQ(source.size(), 2);
    Example example;
    source.read(1, example);
    EXPECT_EQ(example.label, 9);
    EXPECT_TRUE(example.is_cifar_planes && example.picture == two_pictures().substr(3072));
  }

  TemporaryFolder folder;
};

TEST_F(Cifar, ReadsEveryPickleProtocol) {
  expect_both_pictures(*open(python_2_pickle()));
  for (const auto& file : std::filesystem::directory_iterator(fixture("pickles"))) {
    SCOPED_TRACE(file.path());
    expect_both_pictures(*open(read_file(file.path())));
  }
}

TEST_F(Cifar, ReadsTheBinaryFormWhereItsArchiveUnpacks) {
  const std::string records = "\x03" + two_pictures().insert(3072, "\x09");
  const std::string name = "cifar-10-batches-bin/test_batch.bin";
  expect_both_pictures(*open(records, name));
  EXPECT_THAT(refusal_of([&] { open(records.substr(0, 5000), name); }), HasSubstr("ends inside a picture"));
  EXPECT_THAT(refusal_of([&] { open("\x0b" + records.substr(1), name); }), HasSubstr("picture 0 has the label 11"));
  EXPECT_THAT(refusal_of([&] { open_folder(folder.path()); }), HasSubstr("data_batch_1: No such file"));
}

TEST_F(Cifar, ReadsTheFineLabelsOfCifar100InBothForms) {
  write_file(folder / "python/meta",
             "\x80\x02}U\x10"
             "fine_label_names](U\x05"
             "appleU\x03"
             "beees."s);
  expect_both_pictures(*open(absl::StrReplaceAll(python_2_pickle(), {{"\x06labels",
                                                                      "\x0b"
                                                                      "fine_labels"}}),
                             "python/test"));
  EXPECT_THAT(data_in(folder.path()).class_names, testing::ElementsAre("apple", "bee"));
  std::filesystem::remove_all(folder / "python");
  write_file(folder / "cifar-100-binary/fine_label_names.txt", "apple\nbee\n\n");
  expect_both_pictures(*open("\x01\x03" + two_pictures().insert(3072, "\x02\x09"), "cifar-100-binary/test.bin"));
}

TEST_F(Cifar, APickleThatCallsSomethingRunsNothing) {
  const std::string command = "touch " + (folder / "ran").string();
  const std::string call =
      "\x80\x02"
      "cos\nsystem\nU"s +
      static_cast<char>(command.size()) + command + "\x85R.";
  EXPECT_THAT(refusal_of([&] { open(call); }), HasSubstr("is not a whole CIFAR-10 file"));
  EXPECT_FALSE(std::filesystem::exists(folder / "ran"));
  EXPECT_THAT(refusal_of([&] { open(std::string(1000, '(')); }), HasSubstr("64 deep"));
}

TEST_F(Cifar, ADamagedPickleIsReadOrRefusedButNeverCrashes) {
  const std::string whole = python_2_pickle();
  EXPECT_TRUE(rc::check([&] {
    const auto below = [](size_t limit) { return *rc::gen::resize(100, rc::gen::inRange<size_t>(0, limit)); };
    RC_ASSERT_THROWS_AS(open(whole.substr(0, below(whole.size()))), UserError);
    std::string changed = whole;
    changed[(whole.size() - 30 + below(170)) % whole.size()] = static_cast<char>(below(256));  // Around the pixels.
    const std::string refusal = refusal_of([&] { RC_ASSERT(open(changed)->size() == 2); });
    RC_ASSERT(refusal == "(not refused)" || refusal.find("test_batch") != std::string::npos);
  }));
}

}  // namespace
}  // namespace cnnbench
