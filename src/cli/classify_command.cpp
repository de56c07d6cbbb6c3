#include "base/text.h"
#include "cli/commands.h"
#include "cli/configure.h"
#include "cli/model_file_flags.h"
#include "cli/paths.h"
#include "data/folders/unlabelled_pictures.h"
#include "run/classify.h"

namespace cnnbench {

void classify_command(Arguments arguments) {
  std::vector<std::string> paths;
  Flags flags = parse_flags(arguments, &paths);
  flags.allow_only_those_of("classify");
  if (paths.empty() || !names_trained_model(flags)) {
    throw UserError(
        "usage: cnnbench classify PATH... with one of --train_dir=FOLDER, --init_weights=WEIGHTS and "
        "--model=FILE.onnx. "
        "Each path is a picture or a folder.");
  }
  require_inputs_kept(flags, {}, paths);
  const UnlabelledPictures pictures(paths);

  // Tuning takes about as long as it saves on this many pictures.
  constexpr int64_t kWorthTuning = 2000, kUsualBatch = 32;
  if (pictures.size() < kWorthTuning) flags.set_unless_given("kernels", std::string("library"));
  Config config = configure_classifier(flags);
  if (!flags.given.contains("batch_size"))
    config.network.batch = round_up(std::min(pictures.size(), kUsualBatch), config.model->smallest_batch());
  const int64_t undecoded = classify(config, pictures);
  if (flags.is_changed("out") && !has_output_failed()) {
    log_line(fmt::format("Wrote {}: {}{}.", flags.text("out"), count_of(pictures.size(), "picture"),
                         undecoded > 0 ? fmt::format(", of which {} could not be decoded", undecoded) : ""));
  }
  if (undecoded == pictures.size()) throw UserError("none of the pictures can be decoded.");
}

}  // namespace cnnbench
