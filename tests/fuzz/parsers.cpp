#include "fuzz/parsers.h"

#include <cstring>
#include <numeric>

#include <snappy.h>
#include <sys/mman.h>
#include <unistd.h>

#include "data/folders/label_table.h"
#include "data/pickle.h"
#include "data/shards/tf_example.h"
#include "data/shards/webdataset.h"
#include "formats/record_framing.h"
#include "formats/safetensors.h"
#include "hub/timm_config.h"
#include "importer/importer.h"
#include "support/onnx_text.h"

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
  for (const std::span<const std::string> known : {std::span(classes), std::span<const std::string>()}) {
    const MatchedLabels labels = match_labels(read_text_file(file_with(bytes)), pictures, known);
    require(labels.pictures.size() + labels.unlisted.size() == pictures.size(), "a picture is not counted");
    for (const LabelledPicture& picture : labels.pictures)
      require(!picture.class_name.empty(), "a picture has no class");
  }
}

void parse_tar(std::string_view bytes) {
  const InputFile file(file_with(bytes));
  std::string index;
  webdataset_format({.fields = {"", "cls"}, .stored_names = {"a", "b"}}).scan(file.path(), file, index);
  for (size_t at = 0; at < index.size(); at += sizeof(PackedPicture)) {
    PackedPicture picture;
    std::memcpy(&picture, &index[at], sizeof picture);
    require(picture.extent.offset + picture.extent.size <= file.size(), "a picture lies outside the file");
    require(picture.label == 0 || picture.label == 1, "a label has no name");
  }
}

void parse_snappy(std::string_view bytes) {
  const SnappyBlocks blocks(bytes, 0);
  std::string whole, half;
  if (!snappy::IsValidCompressedBuffer(bytes.data(), bytes.size())) return;
  snappy::Uncompress(bytes.data(), bytes.size(), &whole);
  const size_t start = whole.size() / 2;
  require(read_extent(InputFile(file_with(bytes)), blocks.extent_of(start, whole.size() - start), half) &&
              half == whole.substr(start),
          "a part differs from the whole");
}

void parse_picture(std::string_view bytes) try {
  std::vector<uint8_t> buffer;
  const auto small_only = [](Size size) {
    if (size.height * size.width > 100'000) throw BadPicture("it would be slow");
    return whole_picture(size);
  };
  const Pixels pixels = decode_picture(bytes, small_only, buffer, {.turns_upright = true});
  require(pixels.row(pixels.size.height - 1) + 3 * pixels.size.width <= buffer.data() + buffer.size(),
          "the pixels lie outside the buffer");
} catch (const BadPicture& error) {
  throw UserError("{}", error.what());
}

std::string tar_seed() {
  std::string tar;
  for (const auto& [name, content] :
       {std::pair{"0.cls", "1"}, {"0.jpg", "picture"}, {"1.png", "other"}, {"1.json", R"({"cls":"a"})"}}) {
    std::string header = name + std::string(100 - std::strlen(name), '\0') +
                         fmt::format("0000644 0000000 0000000 {:011o} 00000000000         0", std::strlen(content));
    header.replace(148, 7, fmt::format("{:06o} ", std::accumulate(header.begin(), header.end(), 0)));
    for (std::string block : {header, std::string(content)}) tar += block.append(512 - block.size(), '\0');
  }
  return tar + std::string(1024, '\0');
}

std::string snappy_seed() {
  const std::string text = "one picture, one picture, and another picture";
  std::string stream;
  snappy::Compress(text.data(), text.size(), &stream);
  return stream;
}

std::vector<std::string> picture_seeds() {
  std::vector<std::string> seeds;
  for (const char* name :
       {"picture_formats/transparent.gif", "picture_formats/animated.webp", "picture_formats/palette.bmp",
        "picture_formats/grey.pgm", "orientations/6.tif", "orientations/6.jpg", "orientations/7.png"}) {
    seeds.push_back(read_file(std::filesystem::path(FIXTURES) / name));
  }
  return seeds;
}

void parse_timm_file(std::string_view bytes) {
  const TimmConfig config = read_timm_config(file_with(bytes));
  require(config.label_names.empty() || std::ssize(config.label_names) == config.classes, "an output has no name");
}

// A model that has been accepted must build for any batch, and so must the graph that a checkpoint would store.
void parse_onnx(std::string_view bytes) {
  const std::shared_ptr<const Model> model = import_model(file_with(bytes));
  const NetworkOptions options{2 * model->smallest_batch(), model->image_size, model->default_classes()};
  const Network network = build_network(*model, options);
  require(network.graph.type(network.logits).shape == Shape{options.batch, 1, 1, options.classes},
          "it gives no logits");
  for (const Parameter& parameter : network.parameters) {
    const int64_t size = network.graph.type(parameter.value).elements();
    require(!parameter.values || size > 10'000 || std::ssize(parameter.values()) == size, "a parameter has no values");
  }
  if (!model->file || model->file->is_quantized) return;
  const auto stored = import_model(model->name, model->file->graph, false, model->image_size);
  require(build_network(*stored, options).parameters.size() == network.parameters.size(), "the stored graph differs");
}

std::vector<std::string> onnx_seeds() {
  return {onnx_file(kSmallClassifier), onnx_file(kOddClassifier), onnx_file(R"(
      a = QuantizeLinear(images, scale, zero)  b = DequantizeLinear(a, scale, zero)
      c = QuantizeLinear(w_4_3_1_1, scale, zero)  d = DequantizeLinear(c, scale, zero)  e = Conv(b, d)
      f = MaxPool<kernel_shape=[3,3], strides=[2,2], ceil_mode=1>(e)  g = Pad<mode="reflect">(f, i_0_0_1_0_0_0_0_1)
      h, j = Split<axis=1>(g, i_1_3)  k = Shape(j)  l = Expand(h, k)  m = Concat<axis=2>(l, j)
      n = Resize(m, , , i_1_3_4_4)  o = Gather<axis=3>(n, i_2_0)  p = Tile(o, i_1_1_1_2)
      q = AveragePool<kernel_shape=[2,2], auto_pad="SAME_UPPER">(p)  r = InstanceNormalization(q, v_3, w_3)
      logits = Reshape(r, i_1_m1))")};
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
      {"tars", parse_tar, {tar_seed()}},
      {"snappy", parse_snappy, {snappy_seed()}},
      {"onnx", parse_onnx, onnx_seeds()},
      {"pictures", parse_picture, picture_seeds()},
      {"labels",
       parse_labels,
       {"n1\r\nn 2\r\n", "file,set,n1,n 2\na,train,1,0\nb,test,0,1\n",
        "\xEF\xBB\xBFid;class\nb;n1 1 2 3 4\n\"a.jpg\";\"n 2\"\n"}},
      {"timm_configs",
       parse_timm_file,
       {R"({"architecture":"a","num_classes":2,"label_names":{"0":"b","1":"c"},"model_args":{"depth":1},)"
        R"("pretrained_cfg":{"input_size":[3,8,8],"crop_pct":0.9,"mean":[0.5]}})"}},
  };
  return kParsers;
}

}  // namespace cnnbench
