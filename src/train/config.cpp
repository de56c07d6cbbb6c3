#include "train/config.h"

#include <algorithm>

namespace cnnbench {

void Config::use_cores(int cores) {
  // A thread that loses its core to the transfers holds up all the others, so where one can be spared, they get it.
  constexpr int kPlenty = 16;
  if (exchanges_gradients() && cores >= kPlenty) --cores;
  const auto [compute, decoding] = asked_threads;
  threads.compute = compute > 0 ? compute : std::max(cores - (data ? decoding : 0), 1);
  // A GPU's step needs one thread, and leaves the others to the pictures.
  threads.decoding = decoding > 0 ? decoding : gpus ? std::max(cores - 1, 1) : std::max(cores - threads.compute, 0);
  flags["num_intra_threads"] = int64_t{threads.compute};
}

bool Config::exchanges_gradients() const {
  if (mode != Mode::kTrain || !update.is_shared) return false;
  return job.is_asynchronous ? job.replicas_in_process > 1 : job.replicas() > 1 || job.has_parameter_servers();
}

}  // namespace cnnbench
