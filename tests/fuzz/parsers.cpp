#include "fuzz/parsers.h"

#include <sys/mman.h>
#include <unistd.h>

#include "data/labels_file.h"
#include "data/pickle.h"
#include "data/tf_example.h"
#include "formats/record_framing.h"
#include "formats/safetensors.h"
#include "hub/timm_config.h"

namespace cnnbench {
namespace {

void require(bool promise, const char* what) {
  if (!promise) throw std::logic_error(what);
}

// Lasts until the next call.
std::filesystem::path file_with(std::string_view bytes) {
  static const int descriptor = memfd_create("parser input", 0);
  require(ftruncate(descriptor, 0) == 0 && pwrite(descriptor, bytes.data(), bytes.size(), 0) == std::ssize(bytes),
          "no memory");
  return fmt::format("/proc/self/fd/{}", descriptor);
}

void parse_records(std::string_view bytes) {
  std::string again;
  for (const std::string& payload : read_records(file_with(bytes))) again += frame_record(payload);
  require(again == bytes, "the records are not the whole file");
}

// Apart from the framing, whose checksums no mutation would pass.
void parse_example(std::string_view bytes) {
  Example example;
  parse_tf_example(bytes, {.classes = 10, .offset = -1}, example);
  require(example.label >= 0 && example.label < 10, "a label is out of range");
  for (const Box& box : example.boxes) require(box.top >= 0 && box.right <= 1, "a box is out of range");
}

void parse_pickle_bytes(std::string_view bytes) {
  const Pickle pickle(bytes);
  const Pickle::Object& data = pickle.value_of(pickle.root(), "data");
  require(pickle.bytes_in(data).size() <= bytes.size(), "a text is longer than its file");
}

void parse_safetensors(std::string_view bytes) {
  const SafetensorsFile file(file_with(bytes));
  for (const auto& [name, entry] : file.tensors())
    require(2 * file.read_floats(name).size() <= bytes.size(), "a tensor is larger than its file");
}

void parse_labels(std::string_view bytes) {
  const std::vector<std::string> pictures{"val/a.jpg", "val/b.JPEG"}, classes{"n1", "n 2"};
  for (const LabelledPicture& picture : match_labels(read_text_file(file_with(bytes)), pictures, classes).pictures)
    require(picture.line > 0, "a picture has no label");
}

void parse_timm_file(std::string_view bytes) {
  const TimmConfig config = read_timm_config(file_with(bytes));
  require(config.label_names.empty() || std::ssize(config.label_names) == config.classes, "an output has no name");
}

std::string safetensors_seed() {
  const std::string header = R"({"__metadata__":{"step":"1"},"a":{"dtype":"F32","shape":[2,1],"data_offsets":[0,8]},)"
                             R"("b":{"dtype":"BF16","shape":[],"data_offsets":[8,10]}})";
  const uint64_t length = header.size();
  return fmt::format("{}{}0123456789", bytes_of(std::span(&length, 1)), header);
}

}  // namespace

std::span<const Parser> all_parsers() {
  using namespace std::string_literals;
  static const Parser kParsers[] = {
      {"records", parse_records, {frame_record("one") + frame_record("") + frame_record("three")}},
      {"examples", parse_example, {serialize_tf_example({"picture", 3, {{0, 0.5F, 1, 1}}})}},
      {"pickles",
       parse_pickle_bytes,
       {"\x80\x02}q\x00(U\x06labels](K\x01M\x02\x00"s
        "eU\x04"
        "dataU\x03"
        "abcu.",
        "\x80\x02}X\x04\0\0\0"s
        "datac_codecs\nencode\nX\x02\0\0\0\xc3\xa9U\x06latin1\x86Rs."s}},
      {"safetensors", parse_safetensors, {safetensors_seed()}},
      {"labels", parse_labels, {"n1\r\nn 2\r\n", "\xEF\xBB\xBFid;class\nb;n1 1 2 3 4\n\"a.jpg\";\"n 2\"\n"}},
      {"timm_configs",
       parse_timm_file,
       {R"({"architecture":"a","num_classes":2,"label_names":{"0":"b","1":"c"},"model_args":{"depth":1},)"
        R"("pretrained_cfg":{"input_size":[3,8,8],"crop_pct":0.9,"mean":[0.5]}})"}},
  };
  return kParsers;
}

}  // namespace cnnbench
