#include "cli/paths.h"

#include <algorithm>

#include <re2/re2.h>

#include "base/file.h"
#include "hub/timm_config.h"
#include "importer/importer.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;
using Path = FlagType::Path;

// Returns the given paths, keyed by flag name.
std::map<std::string_view, fs::path> given_paths(const Flags& flags, std::initializer_list<Path> uses) {
  std::map<std::string_view, fs::path> paths;
  for (const Flag& flag : all_flags()) {
    if (std::ranges::count(uses, flag.type.path) > 0 && flags.given.contains(flag.name))
      paths[flag.name] = flags.text(flag.name);
  }
  return paths;
}

// Resolves symbolic links. The path need not exist.
fs::path real_path(const fs::path& path) {
  std::error_code error;
  return fs::weakly_canonical(fs::absolute(path, error), error);
}

// True for a run record, a verdict, a trace, logits, predictions, a report page or an ONNX model. Users keep these
// beside their checkpoints.
bool is_earlier_output(const fs::path& file) {
  static const RE2 kMark(
      R"("schema": 1,\n "config"|"schema": 1,\n "command"|<testsuites>|"traceEvents"|"cnnbench":|"labels":|)"
      R"(<!DOCTYPE html>|\x12\x08cnnbench|^path,(label,)?class,probability,|^\{"path":)",
      RE2::Latin1);
  const std::string start = InputFile(file).read_start(64);
  return start.empty() || RE2::PartialMatch(start, kMark);
}

// True if `file` belongs to `folder`, which holds data or checkpoints.
bool is_part_of(const fs::path& file, const fs::path& folder) {
  return fs::is_directory(folder) && real_path(file).native().starts_with((real_path(folder) / "").native()) &&
         !is_earlier_output(file);
}

}  // namespace

void require_inputs_kept(const Flags& flags, std::vector<fs::path> other_inputs,
                         std::span<const std::string> data_folders) {
  const auto inputs = given_paths(flags, {Path::kInput, Path::kNeededInput});
  for (const auto& [flag, input] : inputs)  // A checkpoint may be named without its extension.
    other_inputs.insert(other_inputs.end(), {input, input.native() + ".safetensors"});
  if (const auto model = inputs.find("init_weights"); model != inputs.end())  // Its files may be links to elsewhere.
    other_inputs.insert(other_inputs.end(), {model->second / kTimmConfigFile, model->second / kTimmWeightsFile});

  if (names_onnx_file(flags.text("model"))) other_inputs.emplace_back(flags.text("model"));

  std::map<fs::path, std::string_view> writers;
  for (const auto& [flag, output] : given_paths(flags, {Path::kOutput})) {
    if (output.empty()) continue;
    const auto refusal = [&](std::string_view victim) {
      return UserError("--{}={} would replace {}. Name another file.", flag, output.string(), victim);
    };
    if (const auto [writer, is_new] = writers.emplace(real_path(output), flag); !is_new)
      throw refusal(fmt::format("the output of --{}", writer->second));
    std::error_code absent;
    if (!fs::is_regular_file(output, absent)) continue;
    for (const fs::path& input : other_inputs) {
      if (fs::equivalent(input, output, absent)) throw refusal("an input of this command");
    }
    for (const std::string& folder : data_folders) {
      if (is_part_of(output, folder)) throw refusal("a file of " + folder);
    }
    for (const auto& [reader, folder] : inputs) {
      if (is_part_of(output, folder)) throw refusal(fmt::format("a file of --{}", reader));
    }
  }
}

void notice_empty_paths(const Flags& flags) {
  for (const auto& [flag, path] : given_paths(flags, {Path::kInput, Path::kOutput, Path::kOutputFolder})) {
    if (path.empty()) print_notice(fmt::format("--{} is empty, so it counts as not given.", flag));
  }
}

}  // namespace cnnbench
