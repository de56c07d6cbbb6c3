#include "data/manifest.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/file.h"

namespace cnnbench {
namespace {

constexpr int kManifestFormat = 1;

}  // namespace

void write_manifest(const std::filesystem::path& folder, const std::vector<std::string>& class_names) {
  const nlohmann::ordered_json manifest{{"format", kManifestFormat}, {"class_names", class_names}};
  write_file(folder / kManifestFile, manifest.dump(1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
}

std::vector<std::string> read_manifest(const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / kManifestFile;
  if (!std::filesystem::exists(path)) return {};
  try {
    const auto manifest = nlohmann::json::parse(read_text_file(path), [&](int depth, auto, const auto&) {
      if (depth > kMaxNesting) throw UserError("{} nests more than {} deep.", path.string(), kMaxNesting);
      return true;
    });
    if (!manifest.contains("class_names")) return {};  // Such as a run's record under this name.
    if (manifest.at("format") != kManifestFormat) throw UserError("{} needs a newer cnnbench.", path.string());
    return manifest.at("class_names");
  } catch (const nlohmann::json::exception& error) {
    throw UserError("{} is damaged: {}.", path.string(), error.what());
  }
}

}  // namespace cnnbench
