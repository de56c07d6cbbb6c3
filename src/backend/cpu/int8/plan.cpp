#include "backend/cpu/int8/plan.h"

#include <array>
#include <cstring>
#include <limits>

#include "base/parallel.h"

namespace cnnbench::cpu {
namespace {

constexpr int64_t kPatchPixels = 224;  // The most results that a depthwise convolution finishes at once.

// See winograd-inl.h for both.
constexpr int64_t kMostChunkChannels = 224;
constexpr int kWholeFilterMatrix[kTileSide][3]{{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4}, {1, 2, 4}, {1, -2, 4}, {0, 0, 6}};

// Small blocks keep their inputs in the first cache. Each block reads the whole filter, so a large filter needs more
// rows.
int64_t rows_in_int8_block(const Int8Plan& plan) {
  if (plan.is_winograd()) return plan.span < 512 ? 18 : 24;
  const int64_t filter_bytes = 4 * plan.filter_words() / plan.columns.parts;
  return filter_bytes <= 128 << 10 ? 96 : std::clamp<int64_t>((48 << 10) / plan.depth_words / 12 * 12, 60, 204);
}

// Writes one weight into the column of its output. A word holds as many terms as fit in it.
template <class T>
void put_term(int32_t* column, int64_t panel, int64_t term, T weight) {
  constexpr int64_t kTerms = sizeof(int32_t) / sizeof(T);
  std::memcpy(reinterpret_cast<char*>(column + term / kTerms * panel) + term % kTerms * sizeof(T), &weight, sizeof(T));
}

void pack_winograd_panel(const Int8Plan& plan, const int8_t* filter, Range panel, int32_t* to) {
  const int64_t inputs = plan.shape.inputs, outputs = plan.shape.outputs;
  for (int64_t part = 0; part < plan.chunks.parts; ++part) {
    const Range words = plan.chunks[part];
    for (int64_t c = 2 * words.begin; c < std::min(2 * words.end, inputs); ++c) {
      for (int64_t output = panel.begin; output < panel.end; ++output) {
        const auto weight = [&](int row, int column) {
          return filter[((3 * row + column) * inputs + c) * outputs + output];
        };
        for (int64_t point = 0; const auto& down : kWholeFilterMatrix) {
          int half[3];
          for (int j = 0; j < 3; ++j)
            half[j] = down[0] * weight(0, j) + down[1] * weight(1, j) + down[2] * weight(2, j);
          for (const auto& across : kWholeFilterMatrix) {
            const int64_t first_word = Int8Plan::kPoints * words.begin + point++ * words.size() - words.begin;
            put_term<int16_t>(to + output - panel.begin, plan.panel(), 2 * first_word + c,
                              across[0] * half[0] + across[1] * half[1] + across[2] * half[2]);
          }
        }
      }
    }
  }
}

template <class T>
void pack_direct_panel(const Int8Plan& plan, const int8_t* filter, Range panel, int32_t* to) {
  const ConvolutionShape& shape = plan.shape;
  const int64_t group_inputs = shape.inputs / shape.groups, group_outputs = shape.outputs / shape.groups;
  for (int64_t output = panel.begin; output < panel.end; ++output) {
    const int64_t first = plan.span == 1 ? 0 : output / group_outputs * group_inputs - plan.first_source(panel.begin);
    for (int64_t tap = 0; tap < shape.window.taps(); ++tap) {
      for (int64_t c = 0; c < group_inputs; ++c) {
        put_term<T>(to + output - panel.begin, plan.panel(), tap * plan.span + first + c,
                    filter[(tap * group_inputs + c) * shape.outputs + output]);
      }
    }
  }
}

}  // namespace

Int8Plan::Int8Plan(const ConvolutionShape& convolution, Int8Method by, int64_t panel_width, int threads)
    : shape(convolution.flattened()),
      method(by),
      windows(Products(forward_pass(shape), is_winograd() ? Method::kWinograd : Method::kDirect).windows) {
  const bool is_depthwise = method == Int8Method::kDepthwise;
  const int64_t group_outputs = shape.outputs / shape.groups;
  for (int64_t first = 0; first < shape.outputs && !is_depthwise; first += panel_width) {
    const int64_t last = std::min(first + panel_width, shape.outputs) - 1;
    span = std::max(span, (last / group_outputs - first / group_outputs + 1) * (shape.inputs / shape.groups));
  }
  depth_words = divide_up((is_winograd() ? 1 : shape.window.taps()) * span, terms_per_word());
  if (method == Int8Method::kBytes) depth_words = round_up(depth_words, 2);
  chunks = {depth_words, 1, divide_up(2 * depth_words, kMostChunkChannels)};

  // Threads that share rows each read and pack them. Threads that share columns each fetch those weights.
  const int64_t count = is_depthwise ? windows.batch * windows.rows.output : windows.positions();
  const int64_t for_row = is_depthwise ? 64 : 24, for_column = is_depthwise ? 1 : 12;
  int64_t least = std::numeric_limits<int64_t>::max();
  for (int64_t parts = 1; parts <= std::min<int64_t>(threads, divide_up(shape.outputs, panel_width)); ++parts) {
    const Partition down{count, 1, std::min(threads / parts, count)}, across{shape.outputs, panel_width, parts};
    const int64_t cost = (down.largest() + for_column) * (across.largest() + for_row);
    if (cost < least) least = cost, rows = down, columns = across;
  }
  block_rows = is_depthwise ? kPatchPixels : std::min(rows.largest(), rows_in_int8_block(*this));
}

int64_t Int8Plan::input_words() const {
  if (method == Int8Method::kDepthwise) return 0;
  return is_winograd() ? kPoints * point_words() + padded_words(depth_words) : point_words();
}

void Int8Plan::pack_filter(const int8_t* filter, int32_t* packed) const {
  parallel_for_each(divide_up(shape.outputs, panel()), [&](int64_t number, int) {
    const Range own{number * panel(), std::min((number + 1) * panel(), shape.outputs)};
    int32_t* to = packed + panel_start(own.begin);
    std::fill_n(to, panel_words(), 0);
    std::fill_n(packed + own.begin, panel(), 0);
    for (int64_t term = 0; term < shape.fan_in(); ++term) {
      for (int64_t output = own.begin; output < own.end; ++output)
        packed[output] += filter[term * shape.outputs + output];
    }
    switch (method) {
      case Int8Method::kBytes:
        return pack_direct_panel<int8_t>(*this, filter, own, to);
      case Int8Method::kHalves:
        return pack_direct_panel<int16_t>(*this, filter, own, to);
      case Int8Method::kWinograd:
        return pack_winograd_panel(*this, filter, own, to);
      case Int8Method::kDepthwise:
        return pack_direct_panel<float>(*this, filter, own, to);
    }
  });
}

}  // namespace cnnbench::cpu
