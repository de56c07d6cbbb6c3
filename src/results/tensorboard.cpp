#include "results/tensorboard.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <vector>

#include <fmt/format.h>
#include <png.h>
#include <unistd.h>

#include "base/host.h"
#include "event.pb.h"
#include "formats/record_framing.h"

namespace cnnbench {
namespace {

constexpr double kSmallest = 1e-12;
constexpr double kGrowth = 1.1;

// Bucket 0 is around zero, and bucket -n mirrors bucket n.
int bucket_of(double value) {
  if (std::abs(value) < kSmallest) return 0;
  const int distance = 1 + static_cast<int>(std::log(std::abs(value) / kSmallest) / std::log(kGrowth));
  return value < 0 ? -distance : distance;
}

double upper_limit(int bucket) {
  return bucket >= 0 ? kSmallest * std::pow(kGrowth, bucket) : -kSmallest * std::pow(kGrowth, -bucket - 1);
}

double unix_seconds() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

template <class Fill>
void write_value(AppendFile& file, const std::string& tag, int64_t step, Fill fill) {
  proto::Event event;
  event.set_wall_time(unix_seconds());
  event.set_step(step);
  proto::SummaryValue& value = *event.mutable_summary()->add_value();
  value.set_tag(tag);
  fill(value);
  file.append(frame_record(event.SerializeAsString()));
}

std::string encode_png(int side, std::span<const uint8_t> rgb) {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(side),
                  .height = static_cast<png_uint_32>(side),
                  .format = PNG_FORMAT_RGB};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string png(size, '\0');
  if (png_image_write_to_memory(&image, png.data(), &size, 0, rgb.data(), 0, nullptr) == 0)
    throw std::runtime_error(image.message);
  png.resize(size);
  return png;
}

}  // namespace

void Histogram::add(double value) {
  if (!std::isfinite(value)) return;
  least = std::min(least, value);
  most = std::max(most, value);
  sum += value;
  squares += value * value;
  ++counts[bucket_of(value)];
}

// The process id keeps a run that restarts within a second from appending to a file that was cut off.
EventFile::EventFile(const std::filesystem::path& folder)
    : file_(folder /
            fmt::format("events.out.tfevents.{:.0f}.{}.{}", std::floor(unix_seconds()), host_name(), getpid())) {
  proto::Event event;
  event.set_wall_time(unix_seconds());
  event.set_file_version("brain.Event:2");
  file_.append(frame_record(event.SerializeAsString()));
}

void EventFile::scalar(const std::string& tag, int64_t step, double value) {
  write_value(file_, tag, step, [&](proto::SummaryValue& summary) { summary.set_simple_value(value); });
}

void EventFile::histogram(const std::string& tag, int64_t step, const Histogram& histogram) {
  if (histogram.counts.empty()) return;
  write_value(file_, tag, step, [&](proto::SummaryValue& summary) {
    proto::Histogram& out = *summary.mutable_histo();
    out.set_min(histogram.least);
    out.set_max(histogram.most);
    out.set_sum(histogram.sum);
    out.set_sum_squares(histogram.squares);
    for (const auto& [bucket, count] : histogram.counts) {
      if (!histogram.counts.contains(bucket - 1)) {  // A bucket starts where the one before it ends.
        out.add_bucket_limit(upper_limit(bucket - 1));
        out.add_bucket(0);
      }
      out.add_bucket_limit(upper_limit(bucket));
      out.add_bucket(count);
      out.set_num(out.num() + count);
    }
  });
}

void EventFile::image(const std::string& tag, int64_t step, int side, std::span<const float> rgb) {
  const auto [least, most] = std::ranges::minmax(rgb);
  std::vector<uint8_t> bytes(rgb.size());
  for (size_t i = 0; i < rgb.size() && most > least; ++i)
    bytes[i] = std::lround(255 * (rgb[i] - least) / (most - least));
  write_value(file_, tag, step, [&](proto::SummaryValue& summary) {
    proto::Image& out = *summary.mutable_image();
    out.set_height(side);
    out.set_width(side);
    out.set_colorspace(3);
    out.set_encoded_image_string(encode_png(side, bytes));
  });
}

}  // namespace cnnbench
