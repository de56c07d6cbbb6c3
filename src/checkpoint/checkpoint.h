#pragma once

// Writes and reads one checkpoint file. docs/formats.md gives the format, which every later release must open.

#include <optional>

#include "config/config.h"
#include "formats/safetensors.h"
#include "step/trainer.h"

namespace cnnbench {

// How far training has come. The data's order and all random draws follow from `examples`.
struct Position {
  int64_t step = 0;
  int64_t examples = 0;
  std::optional<BestEvaluation> best;
};

// The tuner's choices, and the device and libraries that they were made for.
struct TunedKernels {
  std::map<std::string, std::string> facts;
  KernelChoices choices;
};

// What a run determined at its start, and an exact resume needs.
struct Provenance {
  TunedKernels kernels;
  std::optional<uint64_t> data_fingerprint;  // It identifies the training data. Release 0.2 stored none.
  uint64_t validation_fingerprint = 0;       // It identifies the examples that the best evaluation scored.
  std::vector<uint64_t> picture_hashes;      // It is empty unless the run holds pictures out.
};

class Diverged : public UserError {
 public:
  Diverged(int64_t step, std::string_view what)
      : UserError(
            "training has diverged: {} is not finite at step {}. Nothing is saved from it; try a lower learning "
            "rate.",
            what, step) {}
};

// With `require_finite`, throws Diverged rather than save weights that are infinite or NaN.
void save_checkpoint(const std::filesystem::path& path, const Config& config, const Trainer& trainer, Position position,
                     const Provenance& provenance, bool require_finite);

// Returns what an ONNX file says about the run's model.
Metadata onnx_metadata(const Config& config, int64_t step);

// Estimates the size of the file.
int64_t checkpoint_bytes(const Config& config, const Plan& plan);

class Checkpoint {
 public:
  // Reads the header alone. Throws DamagedFile, or a UserError if a later release wrote it.
  explicit Checkpoint(const std::filesystem::path& path);

  static bool is_one(const SafetensorsFile& file);

  // Reads all of it, and throws DamagedFile unless it matches its checksum.
  void verify() const;

  // Both throw a UserError that names the difference. The second also reports smaller changes.
  void require_same_model(const Config& config) const;
  void require_same_task(const Config& config, std::optional<uint64_t> fingerprint) const;
  bool has_same_classes(const Config& config) const;

  // Returns the position to train on from. It has no best evaluation if that means nothing for this run.
  Position position_for(const Config& config, const Provenance& provenance) const;

  void load_tensor(const std::string& name, Store& store) const;
  // Loads what inference reads. If the run averaged its parameters, the file has the averages under their names.
  void load_parameters(Trainer& trainer) const;
  // Loads the parameters that training goes on from, the optimiser's state and the loss scale.
  void load_training_state(const Config& config, Trainer& trainer) const;

  // Returns a parameter as inference reads it.
  std::vector<float> values_of(const Parameter& parameter) const;
  // Returns what an ONNX file says about its model.
  Metadata onnx_metadata() const;

  const SafetensorsFile& file() const { return file_; }

  std::string model;
  std::string graph;  // For a model from an ONNX file, that file without its weights.
  std::string data_name;
  int64_t classes;
  int64_t image_size;
  std::vector<std::string> class_names;  // One name for each output. It is empty if the data had no names.
  bool has_seen_real_data;
  std::optional<uint64_t> data_fingerprint;
  std::vector<uint64_t> picture_hashes;
  nlohmann::json task_settings;
  std::string resize_method;
  Position position;
  TunedKernels kernels;

 private:
  void load_tensor(const std::string& saved_name, const std::string& name, Store& store) const;

  SafetensorsFile file_;
};

}  // namespace cnnbench
