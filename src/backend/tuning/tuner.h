#pragma once

// The tuner times an op's candidates on this device, and keeps its choices in a cache.

#include "backend/program.h"

namespace cnnbench {

// A line for each choice: its key, a tab and the answer.
std::string to_text(const KernelChoices& choices);
KernelChoices choices_in(std::string_view text);

// The choices that earlier runs made with this device, thread count and libraries.
KernelChoices cached_choices(const Backend& backend);

// Adds a choice to `choices`, and to the cache, for each op of `graph` that has several candidates and none yet,
// and for each rewrite that the back end has kernels for. Each is run on random data of the real shape; the fastest
// whose result agrees with the default's wins. Returns the number of choices that it made.
int tune(const Graph& graph, Backend& backend, KernelChoices& choices);

// Whether `other` is clearly faster than `usual`, which is the same device with another thread count. It times a sample
// of the graph's convolutions and dense layers on both, and caches the answer.
bool is_faster(Backend& other, Backend& usual, const Graph& graph);

}  // namespace cnnbench
