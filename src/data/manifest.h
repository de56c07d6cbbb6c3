#pragma once

#include <filesystem>
#include <string>
#include <vector>

// What 'cnnbench data convert' leaves beside its shards.
namespace cnnbench {

inline constexpr const char* kManifestFile = "cnnbench.json";
// Exists from the start of a conversion until all else is in place.
inline constexpr const char* kUnfinishedFolder = ".cnnbench-unfinished";
// As in ImageNet's records, where 0 is the background.
inline constexpr int64_t kFirstConvertedLabel = 1;

void write_manifest(const std::filesystem::path& folder, const std::vector<std::string>& class_names);
// The class names, or none if the folder has no manifest.
std::vector<std::string> read_manifest(const std::filesystem::path& folder);

}  // namespace cnnbench
