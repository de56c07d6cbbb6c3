#include "checkpoint/train_dir.h"
#include "cli/commands.h"
#include "cli/configure_parts.h"
#include "onnx/export.h"

namespace cnnbench {

void export_command(Arguments arguments) {
  const Flags flags = parse_flags(arguments);
  flags.allow_only("export", {"train_dir", "out", "precision", "use_fp16"});
  if (!flags.is_changed("train_dir") || !flags.is_changed("out"))
    throw UserError("usage: cnnbench export --train_dir=FOLDER --out=FILE.onnx [--precision=fp16]");
  const std::string precision = precision_name(flags, "fp32");
  if (precision != "fp32" && precision != "fp16") throw UserError("export writes fp32 or fp16, and not {}.", precision);
  const std::string train_dir = flags.text("train_dir");
  const std::string out = flags.text("out");

  const std::unique_ptr<Checkpoint> checkpoint = best_checkpoint(train_dir);
  if (!checkpoint) throw UserError("Checkpoint not found in {}.", train_dir);
  if (std::filesystem::path(out).extension() == ".safetensors")
    throw UserError("--out={} would look like a checkpoint. End it in .onnx.", out);
  write_file(out, export_onnx(*checkpoint, precision == "fp16" ? DType::kF16 : DType::kF32));
  log_line(fmt::format("Wrote {}: {} at step {}, with {} classes.", out, checkpoint->model, checkpoint->position.step,
                       checkpoint->classes));
}

}  // namespace cnnbench
