#include "data/manifest.h"

#include "base/file.h"
#include "base/json.h"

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
  const std::string text = read_text_file(path);
  try {
    const nlohmann::json manifest = parse_json(text);
    if (!manifest.contains("class_names")) return {};  // It may be another file of this name, such as a run's record.
    if (manifest.at("format") != kManifestFormat) throw UserError("it needs a newer cnnbench");
    return manifest.at("class_names");
  } catch (const UserError& error) {
    throw UserError("cannot use {}: {}.", path.string(), error.what());
  } catch (const nlohmann::json::exception& error) {
    throw UserError("{} is damaged: {}.", path.string(), error.what());
  }
}

}  // namespace cnnbench
