#include "quantizer/quantizer.h"

#include <algorithm>
#include <cmath>
#include <future>

#include "base/cores.h"
#include "base/host.h"
#include "base/lists.h"
#include "base/parallel.h"
#include "base/progress.h"
#include "checkpoint/init_weights.h"
#include "exporter/export.h"
#include "importer/importer.h"
#include "quantizer/int8_network.h"
#include "results/predictions.h"
#include "run/evaluator.h"

namespace cnnbench {
namespace {

// A set is often sorted by class, so the pictures are spread evenly over it. Those that cannot be decoded are left out.
std::vector<float> real_pictures(const Config& config, const DataSet& data, int64_t wanted) {
  const bool trains = has_split(data, Split::kTraining) || data.is_bare() || config.mode != Mode::kEvaluate;
  const std::unique_ptr<Source> source = open_source(data, trains ? Split::kTraining : Split::kValidation);
  const int64_t count = std::min(wanted, source->size()), size = config.preprocessing.values_per_image();
  std::vector<float> pictures;
  pictures.reserve(count * size);
  Preprocessor preprocessor(config.preprocessing);
  Example example;
  for (int64_t number = 0; number < count; ++number) {
    source->read(number * source->size() / count, example);
    pictures.resize(pictures.size() + size);
    try {
      preprocessor.for_evaluation(example, number, std::span(pictures).last(size));
    } catch (const BadPicture&) {
      pictures.resize(pictures.size() - size);
    }
  }
  if (pictures.empty()) throw UserError("none of the pictures for calibration can be decoded.");
  return pictures;
}

std::vector<float> synthetic_pictures(const Config& config, int64_t count) {
  const auto input =
      make_synthetic_input({count, config.network.image_size, config.network.classes}, Random(config.seed) / "input");
  return vector_of(input->next().images);
}

// How far the logits of a changed model are from the float model's.
struct Damage {
  double noise = 0;  // The mean square of the change in the lead of the best class over the second.
  double accuracy_loss = 0;
};

// Noise can change the answer only where that lead is small, and then it is wrong a little more often than right. If
// the model's probabilities are true, the two add up to a loss of noise * p1 p2 / (p1 + p2) / 4. That needs no labels,
// and is far steadier on a few hundred pictures than a count of mistakes.
Damage damage_of(std::span<const float> floats, std::span<const float> changed, size_t classes) {
  Damage damage;
  const double count = changed.size() / classes;  // NOLINT(bugprone-integer-division): there are only whole rows.
  for (size_t first = 0; first < changed.size() && classes > 1; first += classes) {
    const std::span<const float> before = floats.subspan(first, classes), after = changed.subspan(first, classes);
    std::array<size_t, 2> best{};
    std::ranges::partial_sort_copy(std::views::iota(size_t{0}, classes), best,
                                   [&](size_t a, size_t b) { return before[a] > before[b]; });
    const double noise = std::pow(after[best[0]] - after[best[1]] - before[best[0]] + before[best[1]], 2);
    const double p1 = probability_of(before, best[0]), p2 = probability_of(before, best[1]);
    damage.noise += noise / count;
    damage.accuracy_loss += noise * p1 * p2 / (p1 + p2) / 4 / count;
  }
  return damage;
}

// Finds the fewest layers that must stay in floats.
class LayerSearch {
 public:
  LayerSearch(const Int8Networks& networks, std::span<const float> pictures, const Config& config, Backend& backend)
      : networks_(&networks),
        pictures_(pictures),
        config_(&config),
        backend_(&backend),
        floats_(logits_with({}, pictures)) {}

  // Returns the layers for int8, and notes the others.
  std::set<Value> run(double most_loss, QuantizedModel& result) const {
    std::set<Value> all = networks_->layers();
    result.expected_loss = damage_with(all, pictures_).accuracy_loss;
    if (result.expected_loss <= most_loss) return all;

    print_notice(
        fmt::format("with all layers in int8, the expected loss is {:.2f} points. Finding the layers that must stay in "
                    "floats can take some minutes.",
                    100 * result.expected_loss));
    const Values ranked = by_falling_damage();
    const auto all_but = [&](int64_t count) { return std::set<Value>(ranked.begin() + count, ranked.end()); };
    int64_t too_few = 0, enough = std::ssize(ranked);
    result.expected_loss = 0;
    while (too_few + 1 < enough) {
      const int64_t count = std::min(2 * too_few + 2, (too_few + enough) / 2);
      const double loss = damage_with(all_but(count), pictures_).accuracy_loss;
      if (loss <= most_loss) result.expected_loss = loss;
      (loss <= most_loss ? enough : too_few) = count;
    }
    result.float_layers =
        vector_of(std::span(ranked).first(enough), [&](Value layer) { return networks_->name_of(layer); });
    return all_but(enough);
  }

 private:
  std::vector<float> logits_with(const std::set<Value>& layers, std::span<const float> pictures) const {
    return Inference(networks_->with(layers), *backend_).logits_for(pictures);
  }
  Damage damage_with(const std::set<Value>& layers, std::span<const float> pictures) const {
    return damage_of(floats_, logits_with(layers, pictures), config_->network.classes);
  }

  // Tries each layer in int8 by itself, on a few pictures.
  Values by_falling_damage() const {
    constexpr size_t kFew = 24;
    const auto few =
        pictures_.first(std::min<size_t>(pictures_.size(), kFew * config_->preprocessing.values_per_image()));
    Values layers = vector_of(networks_->layers());
    std::map<Value, double> noise;
    Progress progress("Trying each layer", std::ssize(layers));
    for (const Value layer : layers) {
      noise[layer] = damage_with({layer}, few).noise;
      progress.show(std::ssize(noise));
    }
    std::ranges::stable_sort(layers, std::greater(), [&](Value layer) { return noise.at(layer); });
    return layers;
  }

  const Int8Networks* networks_;
  std::span<const float> pictures_;
  const Config* config_;
  Backend* backend_;
  std::vector<float> floats_;
};

int64_t best_of(std::span<const float> logits) { return std::ranges::max_element(logits) - logits.begin(); }

}  // namespace

Quantizer::Quantizer(const Config& config) : config_(&config) {
  set_thread_count(config.threads.compute > 0 ? config.threads.compute : usable_cores());
  backend_ = make_cpu_backend(KernelSet::kTuned);
  Plan plan;
  Network network = float_network(config.model->smallest_batch());
  for (const Parameter& parameter : plan.parameters = network.parameters)
    plan.store.add(parameter.name, network.graph.type(parameter.value));
  const TrainedWeights trained(config, plan.parameters);
  Trainer holder(*backend_, plan);
  holder.initialize(Random(config.seed) / "weights", {});
  trained.load(holder);
  if (trained.checkpoint) step_ = trained.checkpoint->position.step;
  for (const Parameter& parameter : plan.parameters)
    weights_[parameter.name] = holder.store().read_floats(parameter.name);
}

Network Quantizer::float_network(int64_t batch) const {
  Network network = build_network(*config_->model, {.batch = batch,
                                                    .image_size = config_->network.image_size,
                                                    .classes = config_->network.classes,
                                                    .phase = Phase::kInference});
  for (Parameter& parameter : network.parameters) {
    if (weights_.contains(parameter.name))
      parameter.values = [values = &weights_.at(parameter.name)] { return *values; };
  }
  return network;
}

QuantizedModel Quantizer::quantize(const QuantizerOptions& options) {
  const int64_t batch = round_up(2, config_->model->smallest_batch()), size = config_->preprocessing.values_per_image();
  std::vector<float> pictures =
      config_->data ? real_pictures(*config_, *config_->data, options.pictures) : synthetic_pictures(*config_, batch);
  QuantizedModel result{.float_bytes = 0, .pictures = std::ssize(pictures) / size};
  for (size_t i = 0; std::ssize(pictures) % (batch * size) != 0; ++i) pictures.push_back(pictures[i]);
  for (const auto& [name, values] : weights_) result.float_bytes += std::ssize(values) * sizeof(float);

  const Int8Networks networks(float_network(batch), pictures, *backend_);
  const std::set<Value> layers =
      options.accuracy_loss ? LayerSearch(networks, pictures, *config_, *backend_).run(*options.accuracy_loss, result)
                            : networks.layers();
  if (layers.empty())
    throw UserError("even one layer in int8 would cost more accuracy than --max_accuracy_loss allows.");
  result.int8_layers = std::ssize(layers);
  result.file = export_onnx(networks.with(layers), config_->model->name, onnx_metadata(*config_, step_));
  return result;
}

// The two take turns on each batch, so that the machine's noise hits both alike.
BeforeAndAfter Quantizer::compare_with(const Model& int8) {
  const int64_t batch = config_->inference_batch(), classes = config_->network.classes;
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the command requires data.
  const std::unique_ptr<Source> source = open_source(*config_->data, Split::kValidation);
  const int64_t batches = evaluation_batches(*config_, source.get());
  Loader loader(*source, {.batch = batch, .preprocessing = config_->preprocessing, .batches_in_pass = batches},
                Random(config_->seed) / "evaluation");
  std::array models{
      Inference(float_network(batch), *backend_, true),
      Inference(build_network(int8, {batch, config_->network.image_size, classes, DType::kF32, Phase::kInference}),
                *backend_, true)};
  BeforeAndAfter comparison;
  std::array<double, 2> seconds{};
  Progress progress("Comparing", batches);
  for (int64_t done = 0; done < batches; progress.show(++done)) {
    const Batch pictures = loader.next();
    for (size_t i = 0; i < models.size(); ++i) {
      if (done == 0) models[i].run(pictures.images);  // The first run also prepares the weights.
      seconds[i] += models[i].run(pictures.images);
    }
    for (int64_t n = 0; n < batch; ++n) {
      if (pictures.labels[n] == kNoLabel) continue;
      const auto answer_of = [&](size_t i) { return best_of(models[i].logits().subspan(n * classes, classes)); };
      ++comparison.examples;
      comparison.agreements += answer_of(0) == answer_of(1);
      for (size_t i = 0; i < models.size(); ++i) comparison.correct[i] += answer_of(i) == pictures.labels[n];
    }
  }
  if (comparison.examples == 0) throw UserError("none of the pictures for evaluation can be decoded.");
  comparison.images_per_sec = {batches * batch / seconds[0], batches * batch / seconds[1]};
  return comparison;
}

Config with_int8_model(Config config) {
  constexpr int64_t kPictures = 32;
  // A thread of its own takes its pool with it, so the run's threads can still be bound to their cores.
  const std::string file =
      std::async(std::launch::async, [&] { return Quantizer(config).quantize({kPictures}).file; }).get();
  config.use(import_model(config.model->name, file, true));
  config.saving.train_dir.clear();
  config.init_weights.clear();
  forget_peak_resident_bytes();
  return config;
}

}  // namespace cnnbench
