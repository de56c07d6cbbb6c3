#pragma once

// Small graphs with the fused norms. Rewrites make them, as in a model, so each gradient reads what its own forward op
// wrote.

#include <string>
#include <utility>

#include "graph/graph.h"

namespace cnnbench {

std::vector<std::pair<std::string, Graph>> fused_norm_graphs(DType dtype);

}  // namespace cnnbench
