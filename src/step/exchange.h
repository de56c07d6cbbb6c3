#pragma once

// The exchange adds up the gradients over the replicas. It sends them in buckets, each as soon as it is complete.

#include "backend/store.h"

namespace cnnbench {

// A slice of the arena of gradients, counted in elements.
struct Bucket {
  int64_t first;
  int64_t count;
};

// Returns the buckets in the order that the backward pass fills them. They shrink towards the end, where no work is
// left to hide a transfer.
std::vector<Bucket> cut_into_buckets(int64_t elements);

// Adds an AllReduce for each bucket. If transfers can overlap other work, each goes right after the last node that
// touches its bucket, and else after the backward pass. With a `scale`, gradients travel in fp16 and are divided by it
// on the way, so that none overflows only in transit.
void add_exchange(Graph& graph, StoreMap& store, bool overlaps, std::optional<Value> scale);

}  // namespace cnnbench
