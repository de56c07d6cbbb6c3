#include "run/inputs.h"

#include "base/lists.h"
#include "base/progress.h"

namespace cnnbench {
namespace {

// Each class that has examples gets the same total weight, and the mean weight of an example is 1.
std::vector<float> balancing_weights(const Source& source, int64_t classes) {
  std::vector<int64_t> counts(classes);
  Progress progress("Counting the classes", source.size());
  for (int64_t index = 0; index < source.size(); ++index) {
    ++counts[source.label(index)];
    progress.show(index + 1);
  }
  const double even_count = 1.0 * source.size() / (classes - std::ranges::count(counts, 0));
  return vector_of(counts, [&](int64_t count) -> float { return count > 0 ? even_count / count : 1; });
}

}  // namespace

void Sources::open(const Config& config) {
  std::call_once(opened, [&] {
    if (config.data && config.mode != Mode::kEvaluate) training = open_source(*config.data, Split::kTraining);
    if (config.data && config.evaluates()) validation = open_source(*config.data, Split::kValidation);
    const bool balances = config.step.weighs_classes && config.class_weights.empty();
    class_weights = balances ? balancing_weights(*training, config.network.classes) : config.class_weights;
  });
}

int64_t examples_in(const Config& config, const Source* source, Split split) {
  if (source != nullptr) return source->size();
  if (config.data_name == "flowers") return split == Split::kTraining ? 6149 : 1020;
  if (config.data_name.starts_with("cifar")) return split == Split::kTraining ? 50'000 : 10'000;
  return split == Split::kTraining ? 1'281'167 : 50'000;
}

LoaderOptions loader_options(const Config& config, const Device& device, int64_t batch, int rank) {
  LoaderOptions options{.batch = batch,
                        .preprocessing = config.preprocessing,
                        .share = {rank, config.job.replicas()},
                        .private_threads = device.threads.decoding};
  if (config.network.from_bytes)
    options.make_staging = [&backend = *device.backend](int64_t bytes) { return backend.make_staging(bytes); };
  return options;
}

std::unique_ptr<Input> open_input(const Config& config, const Source* source, const LoaderOptions& options,
                                  Random random) {
  if (source != nullptr) return std::make_unique<Loader>(*source, options, random);
  return make_synthetic_input({options.batch, config.network.image_size, config.network.classes, options.first_position,
                               options.share, options.batches_in_pass > 0 ? 1 : config.step.parts},
                              random);
}

}  // namespace cnnbench
