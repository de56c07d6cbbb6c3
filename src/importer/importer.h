#pragma once

// Makes a Model of an image classifier in the ONNX format. docs/onnx.md says what can run.

#include <filesystem>
#include <memory>

#include "models/model.h"

namespace cnnbench {

bool names_onnx_file(std::string_view model);

// These check that the whole model can run, and else throw a UserError that says why not. `image_size` is for a file
// that does not fix one.
std::shared_ptr<Model> import_model(const std::filesystem::path& path, std::optional<int64_t> image_size = {});
// The bytes may be a ModelFile's graph, which has no weights.
std::shared_ptr<Model> import_model(const std::string& name, std::string_view bytes, bool has_weights,
                                    std::optional<int64_t> image_size = {});

// Lists the operators that can run, in the order of the alphabet.
std::vector<std::string> onnx_operators();

}  // namespace cnnbench
