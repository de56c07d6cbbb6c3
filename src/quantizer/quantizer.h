#pragma once

// Turns a run's float model into an int8 one, and measures what that changes. docs/int8.md gives the method.

#include "config/config.h"

namespace cnnbench {

struct QuantizerOptions {
  int64_t pictures;
  // Layers stay in floats until the expected loss of top-1 accuracy is no more than this. If unset, none does.
  std::optional<double> accuracy_loss;
};

struct QuantizedModel {
  std::string file;  // It is in ONNX's QDQ form.
  int64_t float_bytes;
  int64_t pictures;
  int64_t int8_layers;
  std::vector<std::string> float_layers;  // The one that would cost most comes first.
  double expected_loss = 0;
};

// The results of the float model and then of the int8 one, on the same pictures.
struct BeforeAndAfter {
  int64_t examples = 0;
  int64_t agreements = 0;
  std::array<int64_t, 2> correct{};
  std::array<double, 2> images_per_sec{};
};

class Quantizer {
 public:
  // Loads the weights that the run would. The config must outlive it.
  explicit Quantizer(const Config& config);

  QuantizedModel quantize(const QuantizerOptions& options);
  BeforeAndAfter compare_with(const Model& int8);

 private:
  Network float_network(int64_t batch) const;

  const Config* config_;
  std::unique_ptr<Backend> backend_;
  std::map<std::string, std::vector<float>> weights_;
  int64_t step_ = 0;
};

// Returns the config with its model in int8, calibrated quickly on the run's own data. That serves a benchmark.
Config with_int8_model(Config config);

}  // namespace cnnbench
