#include "base/text.h"
#include "cli/commands.h"
#include "cli/configure.h"
#include "cli/paths.h"
#include "data/folders/unlabelled_pictures.h"
#include "run/classify.h"

namespace cnnbench {

void classify_command(Arguments arguments) {
  std::vector<std::string> paths;
  Flags flags = parse_flags(arguments, &paths);
  flags.allow_only("classify", {"train_dir",
                                "init_weights",
                                "out",
                                "top_classes",
                                "model",
                                "num_classes",
                                "image_size",
                                "input_preprocessor",
                                "resize_method",
                                "interpolation",
                                "crop_fraction",
                                "crop_mode",
                                "mean",
                                "std",
                                "background",
                                "exif_orientation",
                                "batch_size",
                                "device",
                                "precision",
                                "use_fp16",
                                "kernels",
                                "num_intra_threads",
                                "nvidia_libraries"});
  if (paths.empty() || flags.is_changed("train_dir") == flags.is_changed("init_weights")) {
    throw UserError(
        "usage: cnnbench classify PATH... with either --train_dir=FOLDER or --init_weights=WEIGHTS. Each path is a "
        "picture or a folder.");
  }
  require_inputs_kept(flags, {}, paths);
  const UnlabelledPictures pictures(paths);

  // Tuning takes about as long as it saves on this many pictures.
  constexpr int64_t kWorthTuning = 2000, kUsualBatch = 32;
  if (pictures.size() < kWorthTuning) flags.set_unless_given("kernels", std::string("library"));
  flags.set_unless_given("batch_size", std::min(pictures.size(), kUsualBatch));
  const int64_t undecoded = classify(configure_classifier(flags), pictures);
  if (flags.is_changed("out") && !has_output_failed()) {
    log_line(fmt::format("Wrote {}: {}{}.", flags.text("out"), count_of(pictures.size(), "picture"),
                         undecoded > 0 ? fmt::format(", of which {} could not be decoded", undecoded) : ""));
  }
  if (undecoded == pictures.size()) throw UserError("none of the pictures can be decoded.");
}

}  // namespace cnnbench
