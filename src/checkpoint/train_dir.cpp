#include "checkpoint/train_dir.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>

#include "base/text.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "model.ckpt-";
constexpr const char* kExtension = ".safetensors";

std::optional<int64_t> step_in(const fs::path& path, std::string_view extension = kExtension) {
  const std::string name = path.filename();
  std::string_view digits = name;
  int64_t step = 0;
  const bool matches = absl::ConsumePrefix(&digits, kPrefix) && absl::ConsumeSuffix(&digits, extension) &&
                       absl::SimpleAtoi(digits, &step);
  return matches ? std::optional(step) : std::nullopt;
}

std::string file_name_for(int64_t step) { return fmt::format("{}{}{}", kPrefix, step, kExtension); }

fs::path as_folder(const fs::path& place) {
  if (fs::is_regular_file(place) || (step_in(place, "") && !fs::exists(place))) {
    throw UserError(
        "--train_dir={} must be a folder to train in. To start from one checkpoint, give it as --init_weights.",
        place.string());
  }
  return place;
}

}  // namespace

std::vector<fs::path> list_checkpoints(const fs::path& place) {
  if (fs::is_regular_file(place)) return {place};
  if (const fs::path file = place.native() + kExtension; step_in(file) && fs::is_regular_file(file)) return {file};
  std::vector<fs::path> files;
  if (!fs::is_directory(place)) return files;
  bool has_tensorflows = false;
  for (const fs::directory_entry& entry : fs::directory_iterator(place)) {
    if (step_in(entry.path())) files.push_back(entry.path());
    has_tensorflows = has_tensorflows || step_in(entry.path(), ".index");
  }
  if (has_tensorflows)
    throw UserError("{} holds TensorFlow's checkpoints, which cnnbench does not read. Use another --train_dir.",
                    place.string());
  std::ranges::sort(files, std::greater(), [](const fs::path& file) { return step_in(file); });
  return files;
}

std::unique_ptr<Checkpoint> newest_checkpoint(const fs::path& place) {
  std::vector<std::string> faults;
  for (const fs::path& file : list_checkpoints(place)) {
    try {
      auto checkpoint = std::make_unique<Checkpoint>(file);
      checkpoint->verify();
      for (const std::string& fault : faults)
        print_notice(fmt::format("{} Using the earlier {}.", fault, file.filename().string()));
      return checkpoint;
    } catch (const DamagedFile& error) {
      faults.emplace_back(error.what());
    }
  }
  if (!faults.empty()) throw UserError("{} There is no intact checkpoint before it.", faults[0]);
  return nullptr;
}

std::unique_ptr<Checkpoint> best_checkpoint(const fs::path& place) {
  std::unique_ptr<Checkpoint> newest = newest_checkpoint(place);
  const std::optional<BestEvaluation> best = newest && fs::is_directory(place) ? newest->position.best : std::nullopt;
  if (!best || !best->is_kept || best->step == newest->position.step) return newest;
  const fs::path file = place / file_name_for(best->step);
  if (!fs::exists(file)) {
    throw UserError("the best checkpoint, {}, is missing. To use the newest, give --train_dir={}.", file.string(),
                    newest->file().path().string());
  }
  print_notice(fmt::format("using the best checkpoint, from step {}. The newest is from step {}.", best->step,
                           newest->position.step));
  return newest_checkpoint(file);
}

TrainDir::TrainDir(const SaveOptions& options)
    : folder_(as_folder(options.train_dir)), keep_(options.keep), lock_(folder_ / ".lock") {
  if (!lock_.try_lock())
    throw UserError("another run is training in {}. Wait for it to end, or use another --train_dir.", folder_.string());
  AtomicFile::remove_unfinished(folder_, kPrefix);  // A run that is killed during a save leaves such files.
  AtomicFile::remove_unfinished(folder_, "checkpoint");
}

void TrainDir::require_space(int64_t bytes) const {
  if (const uintmax_t free = fs::space(folder_).available; std::cmp_less(free, bytes)) {
    throw UserError("No space left on the device of {}: a checkpoint takes {}, and {} is free.", folder_.string(),
                    format_bytes(bytes), format_bytes(free));
  }
}

void TrainDir::set_aside_after(const fs::path& whole) const {
  for (const fs::path& file : list_checkpoints(folder_)) {
    if (step_in(file) > step_in(whole)) fs::rename(file, file.native() + ".damaged");
  }
}

fs::path TrainDir::path_for(int64_t step) const { return folder_ / file_name_for(step); }

void TrainDir::tidy(int64_t best_step) const {
  std::vector<fs::path> files;
  for (const fs::path& file : list_checkpoints(folder_)) {
    if (keep_ == 0 || std::ssize(files) < keep_ || step_in(file) == best_step) {
      files.push_back(file);
    } else {
      fs::remove(file);
    }
  }
  std::string list = fmt::format("model_checkpoint_path: \"{}\"\n", files.at(0).stem().string());
  for (const fs::path& file : files | std::views::reverse) {
    list += fmt::format("all_model_checkpoint_paths: \"{}\"\n", file.stem().string());
  }
  write_file(folder_ / "checkpoint", list);
}

}  // namespace cnnbench
