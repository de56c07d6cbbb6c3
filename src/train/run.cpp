#include "train/run.h"

#include <cmath>
#include <thread>

#include "backend/ceilings.h"
#include "backend/tuner.h"
#include "base/host.h"
#include "base/parallel.h"
#include "base/signals.h"
#include "base/text.h"
#include "train/efficiency.h"
#include "train/init_weights.h"
#include "train/loop.h"
#include "train/profile.h"
#include "train/setup_log.h"

namespace cnnbench {
namespace {

class Run {
 public:
  // Makes every check, and prints nothing to stdout.
  explicit Run(Config config);

  void start();

 private:
  void open_data();
  void open_checkpoint();
  TunedKernels tune_kernels();
  void train(Trainer& trainer, Monitor& monitor, TunedKernels kernels);
  void evaluate(Trainer& trainer, Monitor& monitor);
  Ceilings measure_ceilings();
  void finish(const Trainer& trainer, std::span<const StepRecord> steps);
  void record_unfinished();

  Stopwatch since_start_;
  Config config_;
  std::unique_ptr<Backend> backend_;
  int64_t available_bytes_;  // On the device.
  int64_t host_bytes_ = available_memory_bytes();
  Plan plan_;
  std::unique_ptr<Source> training_data_;  // Both are null if they are synthetic or not needed.
  std::unique_ptr<Source> validation_data_;
  int64_t epoch_size_ = 0;
  int64_t data_bytes_ = 0;  // Of examples held in the device's memory.
  std::optional<TrainDir> train_dir_;
  std::unique_ptr<Checkpoint> checkpoint_;
  std::function<void(Trainer&)> load_init_weights_;
  RunRecord record_;
};

Run::Run(Config config)
    : config_(std::move(config)),
      backend_(config_.gpus ? config_.gpus->open({.kernels = config_.kernels, .tf32 = config_.precision_name == "tf32"})
                            : make_cpu_backend(config_.kernels)),
      available_bytes_(backend_->available_bytes()),
      plan_(plan_within(config_, *backend_, available_bytes_)) {
  for (const std::filesystem::path& file : {config_.result_file, config_.evaluation.logits_file}) {
    if (!file.empty() && !config_.dry_run) AtomicFile::require_writable(file);
  }
  open_data();
  open_checkpoint();
  if (config_.mode == Mode::kEvaluate && !config_.saving.train_dir.empty()) {
    if (!checkpoint_ && config_.evaluation.repeat_seconds == 0)
      throw UserError("Checkpoint not found in {}.", config_.saving.train_dir.string());
  } else if (!checkpoint_ && !config_.init_weights.empty()) {
    load_init_weights_ = open_init_weights(config_, plan_.parameters);
  }
}

// Also fills in what depends on the number of examples.
void Run::open_data() {
  const bool only_evaluates = config_.mode == Mode::kEvaluate;
  if (config_.data && !only_evaluates) training_data_ = open_source(*config_.data, Split::kTraining);
  if (config_.data && config_.evaluates()) validation_data_ = open_source(*config_.data, Split::kValidation);
  epoch_size_ = only_evaluates ? examples_in(config_, validation_data_.get(), Split::kValidation)
                               : examples_in(config_, training_data_.get(), Split::kTraining);

  int64_t resident = 0;
  for (const Source* source : {training_data_.get(), validation_data_.get()})
    resident += source ? source->resident_bytes() : 0;
  const int64_t left = config_.gpus ? host_bytes_ : available_bytes_ - plan_.total_bytes();
  if (resident > left) {
    throw UserError(
        "OOM when allocating tensors: the data takes {} in memory, and only {} is left for it. Try a smaller "
        "--batch_size, and no --datasets_use_caching.",
        format_bytes(resident), format_bytes(left));
  }
  plan_.input_bytes += data_bytes_ = config_.gpus ? 0 : resident;

  const int64_t batch = config_.network.batch;
  if (only_evaluates) {
    config_.timed_steps = evaluation_batches(config_, validation_data_.get());
  } else if (config_.epochs) {
    config_.timed_steps = std::max<int64_t>(static_cast<int64_t>(*config_.epochs * epoch_size_ + batch - 1) / batch, 1);
  }
  config_.flags["num_batches"] = config_.header.steps = config_.timed_steps;
  config_.header.epochs = 1.0 * config_.timed_steps * batch / epoch_size_;
}

void Run::open_checkpoint() {
  const SaveOptions& saving = config_.saving;
  if (saving.train_dir.empty()) return;
  if (config_.mode == Mode::kTrain && !config_.dry_run) train_dir_.emplace(saving);
  checkpoint_ = newest_checkpoint(saving.train_dir);
  if (checkpoint_) checkpoint_->require_same_task(config_);
  if (!train_dir_) return;
  if (checkpoint_) train_dir_->set_aside_after(checkpoint_->file().path());
  if (!checkpoint_ || checkpoint_->position.step < config_.last_step())
    train_dir_->require_space(checkpoint_bytes(config_, plan_));
}

// Leaves plan_ with the fastest kernels, unless their scratch space would not fit.
TunedKernels Run::tune_kernels() {
  TunedKernels used{backend_->facts()};
  if (config_.kernels != KernelSet::kTuned) return used;
  // A checkpoint's choices come first, as other kernels would round differently.
  KernelChoices choices =
      checkpoint_ && checkpoint_->kernels.facts == used.facts ? checkpoint_->kernels.choices : KernelChoices();
  choices.merge(cached_choices(*backend_));

  const Stopwatch stopwatch;
  int tuned = 0;
  for (const auto& [phase, graph] : plan_.graphs) tuned += tune(graph, *backend_, choices);
  if (tuned > 0)
    log_field("Tuning",
              fmt::format("chose {} kernels in {:.1f} s, and saved them for later runs", tuned, stopwatch.seconds()));

  Plan faster = make_plan(config_, *backend_, choices);
  faster.input_bytes += data_bytes_;
  if (faster.total_bytes() > available_bytes_) {
    print_notice("the fastest kernels need more memory than is available, so the default ones run.");
    return used;
  }
  plan_ = std::move(faster);
  for (const auto& [phase, program] : plan_.programs)
    used.choices.insert(program.choices.begin(), program.choices.end());
  return used;
}

void Run::start() {
  std::optional<Monitor> monitor;
  if (!config_.dry_run) monitor.emplace(config_);
  log_header(config_.header);
  log_data(config_, training_data_.get(), validation_data_.get());
  log_precision_and_kernels(config_, *backend_);
  if (!monitor) {
    log_memory(plan_, available_bytes_);
    return log_plan(config_, plan_);
  }

  if (config_.mode != Mode::kEvaluate) log_line("Generating training model");
  if (config_.evaluates()) log_line("Generating evaluation model");
  TunedKernels kernels = tune_kernels();
  log_memory(plan_, available_bytes_);

  record_ = {.config = config_.flags, .global_batch = config_.network.batch, .planned_bytes = plan_.total_bytes()};
  for (const auto& [name, fact] : backend_->facts()) record_.system[name] = fact;
  record_.system["threads"] = int64_t{config_.threads};
  record_.system["host"] = host_name();
  record_.system["cpu"] = cpu_name();
  record_.system["compiler"] = std::string(__VERSION__);
  record_.system["native_precision"] = backend_->has_arithmetic_for(config_.network.dtype);

  if (config_.mode != Mode::kEvaluate) log_line("Initializing graph");
  Trainer trainer(*backend_, plan_);
  trainer.initialize(Random(config_.seed) / "weights", config_.step);
  if (load_init_weights_) {
    load_init_weights_(trainer);
    log_loaded(config_.init_weights);
  }
  config_.mode == Mode::kEvaluate ? evaluate(trainer, *monitor) : train(trainer, *monitor, std::move(kernels));
}

void Run::train(Trainer& trainer, Monitor& monitor, TunedKernels kernels) {
  Position position;
  if (checkpoint_) {
    checkpoint_->load_parameters(trainer);
    if (config_.mode == Mode::kTrain) {
      checkpoint_->load_training_state(config_, trainer);
      position = checkpoint_->position;
    }
    log_loaded(checkpoint_->file().path());
    checkpoint_.reset();  // An open file would keep its space after it is deleted.
  }

  {  // The loaders end here, as their reading ahead would disturb the measurement in finish().
    LoaderOptions options = loader_options(config_, *backend_, config_.network.batch);
    options.first_position = position.examples;
    const std::unique_ptr<Input> input =
        open_input(config_, training_data_.get(), options, Random(config_.seed) / "input");
    const auto evaluator =
        config_.evaluates() ? std::make_unique<Evaluator>(config_, validation_data_.get(), trainer, monitor) : nullptr;
    const auto saver =
        train_dir_ ? std::make_unique<Saver>(config_, *train_dir_, trainer, std::move(kernels), position) : nullptr;
    const Schedule schedule{config_.rate, config_.model->schedule, epoch_size_, config_.network.batch,
                            config_.last_step()};
    try {
      Loop{config_, schedule, trainer, *input, monitor, evaluator.get(), saver.get(), record_, since_start_, position}
          .run();
    } catch (const Interrupted&) {
      record_unfinished();
      throw;
    } catch (const Diverged&) {
      record_.non_finite_loss = true;
      record_unfinished();
      throw;
    }
    record_.skipped_examples = input->skipped_examples() + (evaluator ? evaluator->skipped_examples() : 0);
  }
  finish(trainer, record_.steps);
}

void Run::evaluate(Trainer& trainer, Monitor& monitor) {
  Evaluator evaluator(config_, validation_data_.get(), trainer, monitor);
  while (true) {
    if (checkpoint_) {
      checkpoint_->load_parameters(trainer);
      log_loaded(checkpoint_->file().path());
    }
    if (checkpoint_ || load_init_weights_) {
      trainer.profile_next_step();
      const double started = since_start_.seconds();
      const Evaluator::Result result = evaluator.evaluate(checkpoint_ ? checkpoint_->position.step : 0);
      if (record_.evaluations.empty()) record_.first_step_seconds = started + result.batches[0].seconds;
      record_.evaluations.push_back(result.record);
      record_.images_per_sec = result.images_per_sec;
      record_.skipped_examples = evaluator.skipped_examples();
      finish(trainer, result.batches);
    } else {
      log_line(fmt::format("Checkpoint not found in {}", config_.saving.train_dir.string()));
    }
    if (config_.evaluation.repeat_seconds == 0) return;
    std::this_thread::sleep_for(std::chrono::seconds(config_.evaluation.repeat_seconds));
    open_checkpoint();
  }
}

Ceilings Run::measure_ceilings() {
  Ceilings ceilings{measure_peak_flops(*backend_, config_.network.dtype)};
  if (config_.gpus != nullptr || config_.profile) ceilings.bandwidth = measure_bandwidth(*backend_);
  if (ceilings.flops && ceilings.bandwidth) ceilings.flops_per_byte = *ceilings.flops / *ceilings.bandwidth;
  return ceilings;
}

void Run::finish(const Trainer& trainer, std::span<const StepRecord> steps) {
  record_.peak_bytes = backend_->peak_bytes();
  if (!steps.empty()) {
    const Program& program = trainer.program(config_.mode == Mode::kTrain ? Phase::kTraining : Phase::kInference);
    const Ceilings ceilings = measure_ceilings();
    record_.efficiency = judge_efficiency(program, trainer.launch_seconds(), steps, ceilings);
    if (config_.profile) log_profile(program, trainer.launch_seconds(), ceilings);
  }
  log_summary(record_);
  if (!steps.empty() && !config_.evaluation.during_training()) log_total(record_.images_per_sec);
  // With nothing left to do, it keeps the record of the run that did the work.
  const bool is_idle = steps.empty() && std::filesystem::exists(config_.result_file);
  if (!config_.result_file.empty() && !is_idle) write_file(config_.result_file, to_json(record_));
}

void Run::record_unfinished() {
  record_.finished = false;
  record_.images_per_sec = NAN;
  record_.peak_bytes = backend_->peak_bytes();
  if (!config_.result_file.empty()) write_file(config_.result_file, to_json(record_));
}

}  // namespace

void run(Config config) {
  set_thread_count(config.threads);
  Run(std::move(config)).start();
}

}  // namespace cnnbench
