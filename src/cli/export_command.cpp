#include "checkpoint/train_dir.h"
#include "cli/commands.h"
#include "cli/configure_parts.h"
#include "cli/model_file_flags.h"
#include "exporter/export.h"

namespace cnnbench {

void export_command(Arguments arguments) {
  const Flags flags = parse_flags(arguments);
  flags.allow_only_those_of("export");
  if (!flags.is_changed("train_dir") || !flags.is_changed("out"))
    throw UserError("usage: cnnbench export --train_dir=FOLDER --out=FILE.onnx [--precision=fp16]");
  const std::string precision = precision_name(flags, "fp32");
  if (precision != "fp32" && precision != "fp16")
    throw UserError("export writes fp32 or fp16, and not {}. 'cnnbench quantize' writes int8.", precision);
  const std::string train_dir = flags.text("train_dir");
  const std::string out = flags.text("out");

  const std::unique_ptr<Checkpoint> checkpoint = best_checkpoint(train_dir);
  if (!checkpoint) throw UserError("Checkpoint not found in {}.", train_dir);
  if (std::filesystem::path(out).extension() == ".safetensors")
    throw UserError("--out={} would look like a checkpoint. End it in .onnx.", out);
  const std::shared_ptr<const Model> imported = checkpoint->graph.empty() ? nullptr : model_in(*checkpoint);
  const Model& model = imported ? *imported : find_model(checkpoint->model, checkpoint->data_name);
  Network network = build_network(model, {model.smallest_batch(), checkpoint->image_size, checkpoint->classes,
                                          precision == "fp16" ? DType::kF16 : DType::kF32, Phase::kInference});
  for (Parameter& parameter : network.parameters) {
    if (parameter.role != Parameter::Role::kFixed)
      parameter.values = [&checkpoint, parameter] { return checkpoint->values_of(parameter); };
  }
  write_file(out, export_onnx(std::move(network), checkpoint->model, checkpoint->onnx_metadata()));
  log_line(fmt::format("Wrote {}: {} at step {}, with {} classes.", out, checkpoint->model, checkpoint->position.step,
                       checkpoint->classes));
}

}  // namespace cnnbench
