#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "backend/backend.h"
#include "data/preprocess.h"
#include "models/model.h"
#include "results/log.h"
#include "train/schedule.h"

namespace cnnbench {

// One run, validated.
struct Config {
  const Model* model = nullptr;
  NetworkOptions network;
  Optimizer optimizer;
  RateOptions rate;
  uint64_t seed = 0;

  std::filesystem::path data_dir;  // Empty for synthetic data.
  Preprocessing preprocessing;
  int decoding_threads = 0;  // Beside the compute threads.

  KernelSet kernels = KernelSet::kTuned;
  int threads = 1;

  int64_t warmup_steps = 0;
  int64_t timed_steps = 0;
  std::optional<double> epochs;  // Sets timed_steps, once the size of an epoch is known.

  bool dry_run = false;
  int64_t display_every = 10;
  std::optional<double> newest_step_weight;
  bool print_accuracy = false;
  bool report_l2_loss = true;
  std::filesystem::path result_file;

  // Only echoed. The header lacks what depends on the data.
  LogHeader header;
  std::string precision_name;
  std::string kernels_name;
  Settings flags;
};

}  // namespace cnnbench
