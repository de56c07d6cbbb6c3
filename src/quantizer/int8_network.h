#pragma once

// Makes int8 forms of a float network, with any choice of its layers in int8.

#include "quantizer/calibration.h"

namespace cnnbench {

class Int8Networks {
 public:
  // It calibrates on the pictures, which must fill whole batches.
  Int8Networks(Network floats, std::span<const float> pictures, Backend& backend);

  // Each layer that is worth running in int8 is known by its result.
  std::set<Value> layers() const;
  std::string name_of(Value layer) const { return weights_.at(layer).layer; }
  // The result has no fused ops, so it can be exported.
  Network with(const std::set<Value>& layers) const;

 private:
  class Builder;

  struct Weights {
    std::string layer;
    std::shared_ptr<const std::vector<float>> levels;
    std::vector<float> scales;
    std::vector<float> bias;
    bool is_narrow;
  };

  Network floats_;
  Calibration calibration_;
  std::map<Value, Weights> weights_;
};

}  // namespace cnnbench
