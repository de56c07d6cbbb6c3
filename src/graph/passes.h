#pragma once

// Passes that change a graph but not its results. They are the same for every back end.

#include "graph/graph.h"

namespace cnnbench {

// Merges chains of ops that can share their passes over memory. Run it before add_gradients: a fused op's gradient
// rule then gives the fused backward pass, and the tensors between the ops never exist in either direction. Run it
// again afterwards for the sums that add_gradients makes. Stored values and the ends of chains keep their ids.
// `sources` are the values that will get gradients. An op that depends on none of them takes in any activation.
void fuse(Graph& graph, const Values& sources);

// Gives each int8 convolution the ops after it, up to the next Quantize. Run it before fuse.
void fuse_quantized(Graph& graph);

// A batch norm of a concatenation takes its statistics from those of the parts. In a DenseNet, each channel is then
// summed once, and not again by every later layer. Run it after add_gradients.
void share_statistics(Graph& graph);

// Makes each BatchNorm a Moments and a BatchNormInference, so that rewrites can move either pass on its own.
void split_batch_norms(Graph& graph);

// Turns each convolution that feeds only a BatchNormInference into one with other weights. In a graph that will get
// gradients, run it before fuse, so that it folds in no bias that is trained.
void fold_batch_norms(Graph& graph);

// Drops the nodes that no stored value depends on.
void remove_dead_nodes(Graph& graph);

}  // namespace cnnbench
