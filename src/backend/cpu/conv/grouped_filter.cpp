#include "backend/cpu/conv/engine.h"

// This file converts the filters of depthwise and grouped convolutions to and from their packed layouts.
namespace cnnbench::cpu {
namespace {

// Calls visit(place, index in the filter) for each weight of some panels in one pass. The place is counted from the
// start of the first panel, with these steps between panels, rows of taps and columns of taps.
template <class Visit>
void for_each_weight(const GroupedTiling& plan, const Pass& pass, Part panels, std::array<int64_t, 3> steps,
                     Visit visit) {
  const int64_t inputs = plan.group_inputs, outputs = plan.outputs(), panel = plan.panel;
  const int64_t index_step = pass.backward ? 1 : outputs;
  for (int64_t channel = panels.begin * panel; channel < std::min(panels.end * panel, outputs); ++channel) {
    const int64_t source = channel / plan.group_outputs * inputs;
    const int64_t term = plan.is_depthwise ? 0 : source - plan.first_source(channel / plan.lanes * plan.lanes);
    const int64_t first_place = channel / panel * steps[0] + term * panel + channel % panel;
    const int64_t first_index = pass.backward ? channel % plan.group_outputs * pass.windows.channels + source : channel;
    for (int64_t u = 0; u < pass.windows.rows.size; ++u) {
      for (int64_t v = 0; v < pass.windows.columns.size; ++v) {
        const int64_t place = first_place + u * steps[1] + v * steps[2];
        const int64_t index =
            first_index + (pass.tap_rows[u] * pass.tap_columns.total + pass.tap_columns[v]) * inputs * outputs;
        for (int64_t i = 0; i < inputs; ++i) visit(place + i * panel, index + i * index_step);
      }
    }
  }
}

}  // namespace

void pack_filter(const GroupedTiling& plan, const float* filter, float* packed) {
  const int64_t panels = divide_up(plan.outputs(), plan.panel), tap_words = plan.depth * plan.panel;
  parallel_for(panels, [&](Part part) {
    for (float* to = packed; const Pass& pass : plan.passes) {
      const int64_t words = plan.panel_words(pass);
      std::fill(to + part.begin * words, to + part.end * words, 0.0F);
      for_each_weight(plan, pass, part, {words, pass.windows.columns.size * tap_words, tap_words},
                      [=](int64_t place, int64_t index) { to[place] = filter[index]; });
      to += panels * words;
    }
  });
}

void unpack_gradient(const GroupedTiling& plan, float* partials, float* dfilter) {
  const Pass& first = plan.passes[0];
  // A picture that is smaller than the stride lacks some phases, and their taps get no gradient.
  if (std::ssize(plan.passes) < first.result_rows.step * first.result_columns.step)
    std::fill_n(dfilter, first.tap_rows.total * first.tap_columns.total * plan.group_inputs * plan.outputs(), 0.0F);
  const int64_t size = plan.gradient_words(), words = plan.gradient_panel_words(),
                tap_words = plan.gradient_depth() * plan.panel;
  parallel_for(divide_up(plan.outputs(), plan.panel), [&](Part part) {
    for (int64_t other = 1; other < plan.lines.parts; ++other) {
#pragma omp simd
      for (int64_t i = part.begin * words; i < part.end * words; ++i) partials[i] += partials[other * size + i];
    }
    for (const float* from = partials; const Pass& pass : plan.passes) {
      for_each_weight(plan, pass, part, {words, plan.gradient_columns() * tap_words, tap_words},
                      [=](int64_t place, int64_t index) { dfilter[index] = from[place]; });
      from += plan.gradient_pass_words();
    }
  });
}

}  // namespace cnnbench::cpu
