#pragma once

// Depthwise and grouped convolutions have too few terms for a GEMM, so their filters slide over packed rows instead.
// A thread owns some rows of the batch and some channels. It takes one block of those channels at a time, and goes down
// each picture in bands of rows. A ring holds the source rows of the band, so each is read and normalised only once:
//
//   3x3 filter, bands of 2 rows    band 0 reads source rows -1 to 2    packs 0, 1, 2 into slots 0, 1, 2
//   and a ring of 4 slots          band 1 reads source rows  1 to 4    packs 3, 4    into slots 3, 0
//
// A depthwise filter multiplies vectors by vectors. Any other filter broadcasts each of `depth` source channels in
// turn. If a vector of results spans several groups, its weights for the other groups' channels are zeros.

#include "backend/cpu/conv/tiling.h"

namespace cnnbench::cpu {

inline constexpr int kSlidingColumns = 7;  // The register tile is this wide, which divides the sides of most layers.
inline constexpr int kGroupedTerms = 8;    // A tile of a grouped filter's gradient has this many source channels.

struct GroupedTiling {
  // A filter gradient uses the backward tiling. `panel` and `lanes` describe the instruction set.
  GroupedTiling(const ConvolutionShape& shape, bool backward, int64_t panel, int64_t lanes, int threads);

  const WindowGeometry& windows() const { return passes[0].windows; }  // No other pass has more positions.
  int64_t outputs() const { return passes[0].outputs; }
  int64_t threads() const { return lines.parts * channels.parts; }

  // The first of the `depth` source channels for the vector of results that starts at `channel`.
  int64_t first_source(int64_t channel) const {
    return is_depthwise ? channel : std::min(channel / group_outputs * group_inputs, windows().channels - depth);
  }
  Range sources_of(Range results) const {
    if (is_depthwise) return results;
    return {first_source(results.begin), first_source((results.end - 1) / lanes * lanes) + depth};
  }
  // The source rows that a band reads, with the padding.
  Range rows_of(Range band) const {
    return {band.begin * windows().rows.stride + reach.begin, (band.end - 1) * windows().rows.stride + reach.end};
  }

  // The ring's layout is [slab][slot][column][channel]. A depthwise slab is one panel, and any other is a whole block.
  int64_t slot_words() const { return ring_columns * slab; }
  int64_t slab_words() const { return padded_words(ring_rows * slot_words()); }
  int64_t ring_words() const { return (is_depthwise ? block / panel : 1) * slab_words(); }
  int64_t band_pixels() const { return band_rows * round_up(windows().columns.output, kSlidingColumns); }
  int64_t band_words() const { return padded_words(band_pixels() * panel); }
  // The packed filter's layout is [panel][tap][source channel][result channel], for one pass after the other.
  int64_t panel_words(const Pass& pass) const {
    return pass.windows.rows.size * pass.windows.columns.size * depth * panel;
  }
  int64_t filter_words() const;
  int64_t most_taps() const { return window.height * window.width * depth; }
  // A partial gradient's layout is [panel][pass][tap][source channel][result channel]. Its columns of taps, or else its
  // source channels, are rounded up to whole tiles.
  int64_t gradient_columns() const { return is_depthwise ? round_up(window.width, kSlidingColumns) : window.width; }
  int64_t gradient_depth() const { return is_depthwise ? 1 : round_up(depth, kGroupedTerms); }
  int64_t gradient_pass_words() const { return window.height * gradient_columns() * gradient_depth() * panel; }
  int64_t gradient_panel_words() const { return std::ssize(passes) * gradient_pass_words(); }
  int64_t gradient_words() const { return divide_up(outputs(), panel) * gradient_panel_words(); }
  // A thread's scratch space holds the ring, one panel of a band twice, and lists of 64-bit offsets. The partial
  // gradients follow the space of all threads.
  int64_t list_words() const {
    return padded_words(2 * ((1 + window.height) * band_pixels() + band_rows * most_taps()));
  }
  int64_t thread_words() const { return ring_words() + 2 * band_words() + list_words(); }
  int64_t scratch_words(bool for_gradient) const {
    return threads() * thread_words() + (for_gradient ? lines.parts * gradient_words() : 0);
  }

  std::vector<Pass> passes;
  int64_t panel;
  int64_t lanes;
  int64_t group_inputs;  // These two count a group's source and result channels.
  int64_t group_outputs;
  bool is_depthwise;
  int64_t depth = 1;
  Extent window{0};  // The most taps of any pass.

  Partition lines;  // The rows of positions, through the whole batch.
  Partition channels;
  int64_t band_rows;
  int64_t block;  // The most result channels in a block.
  Range reach;    // The source rows that row 0 reads.
  int64_t left;   // The padding before the first column.
  int64_t ring_rows;
  int64_t ring_columns;
  int64_t slab;
};

}  // namespace cnnbench::cpu
