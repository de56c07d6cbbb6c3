#pragma once

// Computes the constants of an inference network on the host: its parameters, and the results of ops on those.

#include <map>

#include "backend/backend.h"
#include "models/network.h"

namespace cnnbench {

class Constants {
 public:
  // The network must outlive it. Each of its parameters must have its values, unless it is fixed.
  explicit Constants(const Network& network) : network_(&network) {}

  std::vector<float> values_of(Value value);

 private:
  void compute(const Node& node);

  const Network* network_;
  std::map<Value, std::vector<float>> computed_;
  std::unique_ptr<Backend> host_ = make_cpu_backend(KernelSet::kReference);
};

}  // namespace cnnbench
