#include "run/classify.h"

#include "base/cores.h"
#include "base/host.h"
#include "base/progress.h"
#include "base/spin_governor.h"
#include "checkpoint/init_weights.h"
#include "comm/thread_team.h"
#include "run/inputs.h"
#include "run/kernel_choice.h"
#include "run/memory_budget.h"
#include "run/prediction_writer.h"

namespace cnnbench {

int64_t classify(const Config& config, const Source& pictures) {
  ThreadTeam alone(1, nullptr);
  Team& team = alone.member(0);
  PredictionWriter writer(config, pictures, team);
  const Device device(config, place_among({{host_name(), allowed_cores()}}, 0, 1, 0));
  const SpinGovernor governor;
  Plan plan = plan_within_memory(config, device);

  const TrainedWeights weights(config, plan.parameters);
  set_quiet(true);  // The tuner's line would stand among the predictions.
  choose_kernels(config.kernels, device, team, weights.checkpoint.get(), plan);
  set_quiet(false);
  Trainer trainer(*device.backend, plan);
  trainer.initialize(Random(config.seed) / "weights", config.step);
  weights.load(trainer);

  LoaderOptions options = loader_options(config, device, config.inference_batch());
  options.batches_in_pass = divide_up(pictures.size(), options.batch);
  options.destination = trainer.images_on_host(Phase::kInference);
  Loader loader(pictures, options, Random(config.seed) / "evaluation");
  Progress progress("Classifying", options.batches_in_pass);
  for (int64_t done = 1; done <= options.batches_in_pass; ++done) {
    const Batch batch = loader.next();
    trainer.feed(Phase::kInference, batch);
    trainer.infer();
    writer.add(batch, trainer.store().read_floats(in_phase(Phase::kInference, kLogits)));
    if (has_output_failed()) return 0;
    progress.show(done);
  }
  writer.finish();
  return std::ssize(loader.skipped_examples());
}

}  // namespace cnnbench
