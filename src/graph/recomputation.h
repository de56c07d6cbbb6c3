#pragma once

// Recomputation trades time for memory. The forward pass is cut into segments, and keeps only the tensors that cross a
// cut. The backward pass runs a segment again when it first needs one of the others:
//
//   without   forward 1 2 3   backward 3 2 1               all three segments' tensors are alive at once
//   with      forward 1 2 3   backward 3, forward 2, backward 2, forward 1, backward 1

#include "graph/graph.h"

namespace cnnbench {

// The first `forward_nodes` nodes are the forward pass. It chooses the cuts that need the least memory, and changes no
// bit of any result. Run it after the rewrites, because those expect each tensor to be computed once.
void recompute_activations(Graph& graph, size_t forward_nodes);

}  // namespace cnnbench
