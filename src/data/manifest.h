#pragma once

// Reads and writes the manifest that 'cnnbench data convert' stores beside its shards.

#include <filesystem>
#include <string>
#include <vector>

namespace cnnbench {

inline constexpr const char* kManifestFile = "cnnbench.json";
// This folder exists from the start of a conversion until all other files are in place.
inline constexpr const char* kUnfinishedFolder = ".cnnbench-unfinished";
// As in ImageNet's records, where 0 is the background.
inline constexpr int64_t kFirstConvertedLabel = 1;

void write_manifest(const std::filesystem::path& folder, const std::vector<std::string>& class_names);
// Returns the class names, or none if the folder has no manifest.
std::vector<std::string> read_manifest(const std::filesystem::path& folder);

}  // namespace cnnbench
