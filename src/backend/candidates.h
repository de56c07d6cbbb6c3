#pragma once

// Finds the kernels that can run an op on a back end, and names what the tuner has to choose.

#include "backend/backend.h"
#include "base/error.h"
#include "graph/rewrites.h"

namespace cnnbench {

// Returns the back end's own candidates. If it has none and the op decomposes, one kernel runs the simpler ops.
std::vector<Candidate> candidates_for(const OpSignature& signature, const Backend& backend);
// Makes the preferred candidate, or else the first that can be made.
std::optional<Kernel> make_kernel(const OpSignature& signature, const Backend& backend,
                                  std::string_view preferred = "");
// A decomposition does not count, as it would undo the rewrite.
bool has_kernels_for(const Graph& graph, const Rewrite& change, const Backend& backend);

// Maps a key to the name of an op's candidate, or to kFused or kApart for a rewrite. An op that is not listed gets its
// back end's default, and a rewrite that is not listed is not made.
using KernelChoices = std::map<std::string, std::string>;
inline constexpr const char* kFused = "fused";
inline constexpr const char* kApart = "apart";
std::string key_of(const OpSignature& signature);
std::string key_of(const Graph& graph, const Rewrite& change);
// Makes the rewrites that are chosen, and returns the choices that it looked up.
KernelChoices apply_rewrites(Graph& graph, const Backend& backend, const KernelChoices& choices);
// Makes every rewrite that the back end has kernels for, and returns the choices that lead there.
KernelChoices choose_every_rewrite(Graph& graph, const Backend& backend);

// Describes it for a message, as "Conv2D f32[1,8,8,3] f32[3,3,3,16] -> f32[1,8,8,16]".
std::string format_as(const OpSignature& signature);

// Thrown when an op has no kernel. A library may have its own limits, for example on the size of a tensor.
class NoKernel : public UserError {
 public:
  explicit NoKernel(const OpSignature& signature)
      : UserError("this device has no kernel for {}. Try a smaller --batch_size, or another --precision.", signature) {}
};

}  // namespace cnnbench
