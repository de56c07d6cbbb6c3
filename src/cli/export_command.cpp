#include "cli/commands.h"
#include "cli/flags.h"
#include "train/export.h"
#include "train/train_dir.h"

namespace cnnbench {

void export_command(Arguments arguments) {
  const Flags flags = parse_flags(arguments);
  flags.allow_only("export", {"train_dir", "out"});
  if (!flags.is_changed("train_dir") || !flags.is_changed("out"))
    throw UserError("usage: cnnbench export --train_dir=FOLDER --out=FILE.onnx");
  const auto train_dir = flags.get<std::string>("train_dir");
  const auto out = flags.get<std::string>("out");

  const std::unique_ptr<Checkpoint> checkpoint = newest_checkpoint(train_dir);
  if (!checkpoint) throw UserError("Checkpoint not found in {}.", train_dir);
  if (std::filesystem::path(out).extension() == ".safetensors")
    throw UserError("--out={} would look like a checkpoint. End it in .onnx.", out);
  write_file(out, export_onnx(*checkpoint));
  log_line(fmt::format("Wrote {}: {} at step {}, with {} classes.", out, checkpoint->model, checkpoint->position.step,
                       checkpoint->classes));
}

}  // namespace cnnbench
