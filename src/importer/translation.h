#pragma once

// Turns the nodes of an ONNX file into those of our graph.

#include "importer/onnx_file.h"

namespace cnnbench::importer {

// How a file takes its pictures.
struct PictureInput {
  // Throws a UserError that says why it is no input of an image classifier.
  explicit PictureInput(const OnnxFile& file);

  std::string name;
  int onnx_type;
  bool has_channels_last;
  std::optional<int64_t> batch;  // These two are set if the file fixes them.
  std::optional<int64_t> side;
};

// Adds the file's nodes for groups of so many pictures, and returns its output as N, 1, 1, classes. If some cannot run,
// it throws one UserError that lists them all.
Value translate(const OnnxFile& file, const Scope& net, Value images, int64_t pictures);

}  // namespace cnnbench::importer
