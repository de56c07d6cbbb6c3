#include "base/file.h"

#include <rapidcheck.h>

#include "formats/record_framing.h"
#include "support/files.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

TEST(AtomicFile, LeavesTheOldFileAndNoLitterUnlessCommitted) {
  const TemporaryFolder folder;
  write_file(folder / "new/file", "old");
  AtomicFile(folder / "new/file").write("unfinished");
  EXPECT_EQ(read_file(folder / "new/file"), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder / "new"), {}), 1);
}

TEST(AtomicFile, WritesThroughALinkAndRefusesAFolder) {
  const TemporaryFolder folder;
  write_file(folder / "target", "old");
  fs::create_symlink("target", folder / "link");
  write_file(folder / "link", "new");
  EXPECT_EQ(read_file(folder / "target"), "new");
  EXPECT_THAT(refusal_of([&] { write_file(folder.path(), ""); }), HasSubstr("not a regular file"));
}

TEST(RecordFraming, MatchesTensorFlow) {
  using namespace std::string_literals;
  EXPECT_EQ(frame_record("abc"), "\x03\0\0\0\0\0\0\0\xb0\x99\x49\x0e\x61\x62\x63\x6e\x57\xf1\x21"s);
}

TEST(RecordFraming, NoticesAnyFlippedBitOrCut) {
  const TemporaryFolder folder;
  const auto read_back = [&](const std::string& bytes) {
    write_file(folder / "shard", bytes);
    return read_records(folder / "shard").at(0);
  };
  EXPECT_TRUE(rc::check([&](const std::string& payload) {
    std::string record = frame_record(payload);
    RC_ASSERT(read_back(record) == payload);
    const auto place = *rc::gen::inRange<size_t>(1, record.size());
    RC_ASSERT_THROWS_AS(read_back(record.substr(0, place)), UserError);
    record[place] = static_cast<char>(record[place] ^ (1 << *rc::gen::inRange(0, 8)));
    RC_ASSERT_THROWS_AS(read_back(record), UserError);
  }));
}

TEST(RecordFraming, RefusesAHugeRecordFromItsHeaderAlone) {
  const TemporaryFolder folder;
  const uint64_t length = kMaxReadBytes + 1;
  // A payload is followed by its checksum, just as a length is.
  write_file(folder / "shard", frame_record(bytes_of(std::span(&length, 1))).substr(kRecordHeaderBytes));
  EXPECT_THAT(refusal_of([&] { read_records(folder / "shard"); }), HasSubstr("the limit is 256.0 MiB"));
}

}  // namespace
}  // namespace cnnbench
