#include <fmt/ranges.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/configure.h"
#include "cli/model_file_flags.h"
#include "importer/importer.h"
#include "quantizer/quantizer.h"

namespace cnnbench {
namespace {

void log_layers(const QuantizedModel& model) {
  log_field("Calibration", count_of(model.pictures, "picture"));
  log_field("In int8", count_of(model.int8_layers, "layer"));
  if (!model.float_layers.empty())
    log_field("In floats", fmt::format("{}, to keep the accuracy: {}", count_of(model.float_layers.size(), "layer"),
                                       fmt::join(model.float_layers, ", ")));
  log_field("Expected", fmt::format("a loss of {:.2f} points of top-1 accuracy", 100 * model.expected_loss));
}

void log_comparison(const BeforeAndAfter& comparison, const QuantizedModel& model, int64_t batch) {
  const auto row = [](std::string_view title, const std::string& before, const std::string& after,
                      const std::string& change) {
    log_line(fmt::format("{:<22}{:>12}{:>12}   {}", title, before, after, change));
  };
  const auto percent = [&](int64_t count) { return 100.0 * count / comparison.examples; };
  const auto [before, after] = comparison.correct;
  const auto [slow, fast] = comparison.images_per_sec;
  log_line(fmt::format("\nOn {} for evaluation, at batch size {}:", count_of(comparison.examples, "picture"), batch));
  row("", "fp32", "int8", "change");
  row("Top-1 accuracy", fmt::format("{:.2f}%", percent(before)), fmt::format("{:.2f}%", percent(after)),
      fmt::format("{:+.2f} points", percent(after - before)));
  row("Size", format_bytes(model.float_bytes), format_bytes(model.file.size()),
      fmt::format("{:.2f}x", 1.0 * model.file.size() / model.float_bytes));
  row("Images a second", fmt::format("{:.1f}", slow), fmt::format("{:.1f}", fast), fmt::format("{:.2f}x", fast / slow));
  log_line(
      fmt::format("Agreement: both give the same class for {:.2f}% of the pictures.", percent(comparison.agreements)));
}

}  // namespace

void quantize_command(Arguments arguments) {
  Flags flags = parse_flags(arguments);
  flags.allow_only_those_of("quantize");
  const std::string out = flags.text("out");
  if (!flags.is_changed("data_dir") || out.empty() || !names_trained_model(flags)) {
    throw UserError(
        "usage: cnnbench quantize --data_dir=FOLDER --out=FILE.onnx with one of --train_dir=FOLDER, "
        "--init_weights=WEIGHTS and --model=FILE.onnx.");
  }
  if (!names_onnx_file(out)) throw UserError("--out={} must end in .onnx.", out);
  AtomicFile::require_writable(out);
  const QuantizerOptions options{flags.find<int64_t>("calibration_pictures").value_or(300),
                                 flags.find<double>("max_accuracy_loss").value_or(0.003)};
  for (const char* own : {"out", "calibration_pictures", "max_accuracy_loss"}) flags.values[own] = {};
  flags.set_unless_given("eval", true);
  flags.set_unless_given("device", std::string("cpu"));
  const Config config = configure(flags);
  if (config.precision == kInt8) throw UserError("{} is in int8 already.", config.model->name);

  Quantizer quantizer(config);
  log_field("Model", config.model->name);
  const QuantizedModel model = quantizer.quantize(options);
  log_layers(model);
  write_file(out, model.file);
  log_line(fmt::format("Wrote {}.", out));
  log_comparison(quantizer.compare_with(*import_model(out)), model, config.inference_batch());
}

}  // namespace cnnbench
