#include "run/run.h"

#include <atomic>
#include <cmath>
#include <thread>

#include <absl/cleanup/cleanup.h>

#include "backend/tuning/ceilings.h"
#include "base/cores.h"
#include "base/host.h"
#include "base/signals.h"
#include "base/spin_governor.h"
#include "base/text.h"
#include "checkpoint/init_weights.h"
#include "comm/thread_team.h"
#include "job/collectives.h"
#include "monitor/advice.h"
#include "monitor/efficiency.h"
#include "monitor/profile.h"
#include "monitor/setup_log.h"
#include "run/kernel_choice.h"
#include "run/loop.h"
#include "run/memory_budget.h"
#include "run/replicas.h"

namespace cnnbench {
namespace {

std::vector<std::string> repeating_command(const Config& config) {
  std::vector<std::string> words{"cnnbench"};
  if (config.job.launcher) words.insert(words.end(), {"launch", "-np", std::to_string(config.job.launcher->size)});
  words.insert(words.end(), config.arguments.begin(), config.arguments.end());
  return words;
}

// One replica's part of a run. The first alone reads and writes checkpoints, and hands on what the others need.
class Run {
 public:
  // Makes every check, and prints nothing to stdout.
  Run(const Config& config, const Replica& replica, Sources& sources);

  void start();
  const RunRecord& record() const { return record_; }

 private:
  void open_data();
  void open_checkpoint();
  void start_record();
  void open_collective();
  // Returns nullopt if the weights are new.
  std::optional<Position> load_weights(Trainer& trainer);
  void train(Trainer& trainer, Monitor& monitor);
  void evaluate(Trainer& trainer, Monitor& monitor);
  Ceilings measure_ceilings(Trainer& trainer);
  void judge(const Trainer& trainer, const StepRecord& total, const Ceilings& ceilings);
  // `total` has the times of all timed steps, and their number.
  void finish(Trainer& trainer, const StepRecord& own_total);
  void record_unfinished();
  void write_record() const;

  Stopwatch since_start_;
  const Config& config_;
  const Replica& replica_;
  Team& team_ = replica_.all;
  Sources& sources_;
  Device device_{config_, replica_.place, replica_.index_in_process};
  Backend* backend_ = device_.backend.get();
  std::unique_ptr<Collective> collective_;
  const std::filesystem::path result_file_ = is_quiet() ? "" : config_.result_file;
  int64_t host_bytes_ = available_memory_bytes();
  Plan plan_ = plan_within_memory(config_, device_);
  // The data decides the size of an epoch, and with it the number of steps.
  Schedule schedule_{config_.rate, config_.model->schedule, 0,
                     config_.global_batch() / config_.update.schedule_divisor};
  int64_t timed_steps_ = config_.timed_steps;
  Provenance provenance_;
  std::optional<TrainDir> train_dir_;
  std::unique_ptr<Checkpoint> checkpoint_;
  std::function<void(Trainer&)> load_init_weights_;
  RunRecord record_;
  StepHistory history_;
};

Run::Run(const Config& config, const Replica& replica, Sources& sources)
    : config_(config), replica_(replica), sources_(sources) {
  const EvaluationOptions& evaluation = config_.evaluation;
  for (const std::filesystem::path& file :
       {result_file_, team_.is_first() ? evaluation.logits_file : "",
        team_.is_first() ? evaluation.predictions_file : "", is_quiet() ? "" : config_.trace_file}) {
    if (!file.empty() && !config_.dry_run) AtomicFile::require_writable(file);
  }
  open_data();
  if (!team_.is_first()) return;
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
  sources_.open(config_);
  schedule_.epoch_size = only_evaluates ? examples_in(config_, sources_.validation.get(), Split::kValidation)
                                        : examples_in(config_, sources_.training.get(), Split::kTraining);

  int64_t resident = 0;
  for (const Source* source : {sources_.training.get(), sources_.validation.get()})
    resident += source ? source->resident_bytes() : 0;
  const int sharers = config_.job.replicas_in_process;
  const int64_t left = backend_->is_host() ? (device_.available_bytes - plan_.total_bytes()) * sharers
                                           : host_bytes_ / replica_.place.on_host * sharers;
  if (resident > left) {
    throw OutOfMemory(fmt::format("the data takes {} in memory, and only {} is left for it", format_bytes(resident),
                                  format_bytes(left)),
                      "Try a smaller --batch_size, and leave --datasets_use_caching out.");
  }
  plan_.input_bytes += backend_->is_host() ? resident / sharers : 0;

  const int64_t batch = config_.global_batch();
  if (only_evaluates) {
    timed_steps_ = evaluation_batches(config_, sources_.validation.get());
  } else if (config_.epochs) {
    timed_steps_ =
        std::max<int64_t>(static_cast<int64_t>(*config_.epochs * schedule_.epoch_size + batch - 1) / batch, 1);
  }
  schedule_.last_step = config_.warmup_steps + timed_steps_;
}

void Run::open_checkpoint() {
  const SaveOptions& saving = config_.saving;
  if (saving.train_dir.empty()) return;
  if (config_.mode == Mode::kTrain && !config_.dry_run) train_dir_.emplace(saving);
  if (config_.mode == Mode::kTrain && sources_.training)
    provenance_.data_fingerprint = sources_.training->fingerprint();
  if (train_dir_ && config_.data && config_.data->validation_split > 0)
    provenance_.picture_hashes = hash_some_pictures(*sources_.training);
  if (config_.evaluation.tracks_best() && sources_.validation)
    provenance_.validation_fingerprint = sources_.validation->fingerprint();
  const bool follows_training = config_.mode == Mode::kTrain || config_.evaluation.repeat_seconds > 0;
  checkpoint_ = follows_training ? newest_checkpoint(saving.train_dir) : best_checkpoint(saving.train_dir);
  if (checkpoint_) checkpoint_->require_same_task(config_, provenance_.data_fingerprint);
  if (!train_dir_) return;
  if (checkpoint_) train_dir_->set_aside_after(checkpoint_->file().path());
  if (!checkpoint_ || checkpoint_->position.step < schedule_.last_step)
    train_dir_->require_space(checkpoint_bytes(config_, plan_));
}

void Run::start_record() {
  record_.config = config_.settings;
  record_.command = repeating_command(config_);
  record_.started = time_in_utc();
  for (const auto& [name, value] : tuning_variables()) record_.environment[name] = value;
  record_.global_batch = config_.global_batch();
  if (config_.evaluates()) record_.class_names = config_.class_names;
  record_.planned_bytes = plan_.total_bytes() * (backend_->is_host() ? config_.job.replicas_in_process : 1);
  for (const auto& [name, fact] : backend_->facts()) record_.system[name] = fact;
  record_.set_threads(device_.threads.compute);
  if (timed_steps_ != kEndless) record_.set_timed_steps(timed_steps_);
  record_.system["host"] = host_name();
  record_.system["cpu"] = cpu_name();
  record_.system["compiler"] = std::string(__VERSION__);
  record_.system["native_precision"] = backend_->has_arithmetic_for(config_.precision.dtype);
}

void Run::open_collective() {
  const JobOptions& job = config_.job;
  collective_ = make_collective(replica_, *backend_, job.is_asynchronous || !job.has_parameter_servers());
  backend_->collective = collective_.get();
}

void Run::start() {
  LogHeader header = config_.header;
  if (timed_steps_ != kEndless) header.steps = timed_steps_;
  header.epochs = 1.0 * header.steps * config_.global_batch() / schedule_.epoch_size;
  std::optional<Monitor> monitor;
  if (!config_.dry_run) monitor.emplace(config_, header, team_.is_first());
  require_same_settings(team_, resolved_settings(config_, schedule_));
  record_.ranks = gather_ranks(team_, device_);
  const int threads = choose_thread_count(config_, device_, team_, checkpoint_.get(), plan_);
  if (threads != device_.threads.compute) device_.use_threads(threads, config_);
  backend_ = device_.backend.get();

  log_header(header);
  log_data(config_, sources_.training.get(), sources_.validation.get());
  log_parts(config_);
  log_frozen(plan_);
  log_precision_and_kernels(config_, *backend_);
  log_int8_layers(plan_);
  if (config_.duration) log_field("Duration", format_duration(*config_.duration));
  log_placement(record_.ranks);
  if (!monitor) {
    log_memory(plan_, device_.available_bytes);
    return log_plan(config_, plan_);
  }

  if (config_.mode != Mode::kEvaluate) log_line("Generating training model");
  if (config_.evaluates()) log_line("Generating evaluation model");
  if (config_.step.exchanges) open_collective();
  provenance_.kernels = choose_kernels(config_.kernels, device_, team_, checkpoint_.get(), plan_);
  log_memory(plan_, device_.available_bytes);
  // A GPU loads a kernel when it first runs, which can deadlock while an all-reduce waits for another replica.
  if (collective_ && collective_->is_queued() && !backend_->is_host()) {
    Trainer::load_kernels(*backend_, plan_);
    replica_.in_step.meet();
  }
  start_record();

  if (config_.mode != Mode::kEvaluate) log_line("Initializing graph");
  Trainer trainer(*backend_, plan_);
  trainer.initialize(Random(config_.seed) / "weights", config_.step);
  config_.mode == Mode::kEvaluate ? evaluate(trainer, *monitor) : train(trainer, *monitor);
}

std::optional<Position> Run::load_weights(Trainer& trainer) {
  const bool trains = config_.mode == Mode::kTrain;
  std::optional<Position> position;
  if (checkpoint_) {
    checkpoint_->load_parameters(trainer);
    if (trains) checkpoint_->load_training_state(config_, trainer);
    position = config_.mode == Mode::kForwardOnly ? Position() : checkpoint_->position_for(config_, provenance_);
    log_loaded(checkpoint_->file().path());
    checkpoint_.reset();  // An open file would keep its space after it is deleted.
  } else if (load_init_weights_) {
    load_init_weights_(trainer);
    position = Position();
    log_loaded(config_.init_weights);
  }
  position = team_.gather_values(position)[0];
  if (position) share_parameters(team_, trainer);
  if (position && trains) share_training_state(team_, trainer);
  return position;
}

void Run::train(Trainer& trainer, Monitor& monitor) {
  Position position;
  if (const std::optional<Position> loaded = load_weights(trainer)) position = *loaded;

  if (config_.step.weighs_classes) trainer.store().write(kClassWeights, std::span(sources_.class_weights));
  const Traffic traffic;
  {  // The loaders end here, as their reading ahead would disturb the measurement in finish().
    LoaderOptions options = loader_options(config_, device_, config_.network.batch, team_.rank());
    options.first_position = position.examples;
    options.destination = trainer.images_on_host(config_.main_phase());
    const auto input = open_input(config_, sources_.training.get(), options, Random(config_.seed) / "input");
    std::unique_ptr<Evaluator> evaluator;
    if (config_.evaluates())
      evaluator = std::make_unique<Evaluator>(config_, device_, sources_.validation.get(), team_, trainer, monitor);
    std::unique_ptr<Saver> saver;
    const int64_t first_step = position.step, last_step = schedule_.last_step;
    if (train_dir_) saver = std::make_unique<Saver>(config_, *train_dir_, trainer, provenance_, position, last_step);
    std::unique_ptr<Asynchrony> asynchrony;
    if (replica_.totals != nullptr && config_.mode == Mode::kTrain)
      asynchrony = std::make_unique<Asynchrony>(config_, *replica_.totals, trainer, first_step, last_step);
    // Forward-only runs report each batch's latency, so their steps must not overlap.
    const bool can_run_ahead =
        config_.mode == Mode::kTrain && backend_->can_record() && config_.step.parts == 1 && !asynchrony;
    std::unique_ptr<RunAhead> run_ahead;
    if (std::ranges::count(team_.gather_values<int>(can_run_ahead), 0) == 0)
      run_ahead = std::make_unique<RunAhead>(replica_.in_step, trainer, *input);
    try {
      Loop{.config = config_,
           .replica = replica_,
           .device = device_,
           .schedule = schedule_,
           .trainer = trainer,
           .input = *input,
           .monitor = monitor,
           .evaluator = evaluator.get(),
           .saver = saver.get(),
           .asynchrony = asynchrony.get(),
           .run_ahead = run_ahead.get(),
           .record = record_,
           .history = history_,
           .since_start = since_start_,
           .position = position}
          .run();
    } catch (const Interrupted&) {
      record_unfinished();
      throw;
    } catch (const Diverged&) {
      record_.non_finite_loss = true;
      record_unfinished();
      throw;
    }
    record_.skipped_examples =
        count_skipped(team_, *input) + (evaluator ? count_skipped(team_, evaluator->input()) : 0);
    if ((collective_ || asynchrony) && !record_.steps.empty()) {
      record_.transport = describe_transport(asynchrony ? replica_.interconnect->name() : collective_->name(), replica_,
                                             traffic, plan_.store.at(kGradients).type.bytes() * history_.total().step);
    }
  }
  finish(trainer, history_.total());
}

void Run::evaluate(Trainer& trainer, Monitor& monitor) {
  Evaluator evaluator(config_, device_, sources_.validation.get(), team_, trainer, monitor);
  while (true) {
    if (const std::optional<Position> position = load_weights(trainer)) {
      trainer.profile_next_step();
      const double started = since_start_.seconds();
      const Evaluator::Result result = evaluator.evaluate(position->step);
      if (record_.evaluations.empty()) record_.first_step_seconds = started + result.first_batch_seconds;
      result.add_to(record_);
      record_.images_per_sec = result.images_per_sec;
      record_.skipped_examples = count_skipped(team_, evaluator.input());
      finish(trainer, result.total);
    } else {
      log_line(fmt::format("Checkpoint not found in {}", config_.saving.train_dir.string()));
    }
    if (config_.evaluation.repeat_seconds == 0) return;
    std::this_thread::sleep_for(std::chrono::seconds(config_.evaluation.repeat_seconds));
    if (team_.is_first()) open_checkpoint();
  }
}

// The result matters more than its ceilings, so it is written first, and no failure here ends the run.
Ceilings Run::measure_ceilings(Trainer& trainer) try {
  write_record();
  Ceilings ceilings{measure_peak_flops(*backend_, config_.precision.dtype)};
  // On a CPU, all replicas of the host take that memory at once.
  const bool has_room = device_.available_bytes - plan_.total_bytes() > 2 * kBytesForBandwidth;
  if (!backend_->is_host() || (config_.profile && has_room)) ceilings.bandwidth = measure_bandwidth(*backend_);
  if (ceilings.flops && ceilings.bandwidth) ceilings.flops_per_byte = *ceilings.flops / *ceilings.bandwidth;
  // The roofline needs the bandwidth. Allocating memory for it would raise the peak of the process.
  if (!ceilings.bandwidth && (config_.profile || !result_file_.empty()))
    ceilings.bandwidth = trainer.measure_bandwidth();
  return ceilings;
} catch (const std::exception&) {
  print_notice(fmt::format("the device's ceilings were not measured: {}", describe_current_exception()));
  return {};
}

void Run::judge(const Trainer& trainer, const StepRecord& total, const Ceilings& ceilings) {
  // The launches were timed for one part of a step, so each part gets its share of the update.
  const Program& program = trainer.program(config_.main_phase());
  std::vector<double> seconds = trainer.launch_seconds();
  for (size_t i = 0; i < seconds.size(); ++i) {
    if (program.launches[i].stage != Stage::kGradients) seconds[i] /= config_.step.parts;
  }
  StepRecord batches = total;
  batches.step *= config_.step.parts;
  record_.efficiency = judge_efficiency(program, seconds, batches, ceilings);
  record_.efficiency.advice = advise(config_, record_, total, backend_->has_arithmetic_for(DType::kBF16));
}

void Run::finish(Trainer& trainer, const StepRecord& own_total) {
  const bool is_idle = own_total.step == 0;
  record_.peak_bytes = backend_->peak_bytes();
  gather_times(team_, own_total, record_.ranks);
  const StepRecord total = with_mean_waits(own_total, record_.ranks);
  if (!is_idle) {
    const Program& program = trainer.program(config_.main_phase());
    record_.ops = op_records(program, trainer.launch_seconds());
    if (config_.mode == Mode::kTrain) record_.buckets = bucket_records(program, plan_.store, trainer.launch_seconds());
    for (BucketRecord& bucket : record_.buckets) {
      if (config_.step.parts > 1) bucket.ready_at = 1;  // Only the sum of all parts is sent.
    }
    judge(trainer, total, {});
    const Ceilings ceilings = measure_ceilings(trainer);
    judge(trainer, total, ceilings);
    if (config_.profile) log_profile(program, trainer.launch_seconds(), ceilings);
  }
  log_summary(record_, total);
  if (const auto& best = record_.best) log_best(*best, train_dir_ ? train_dir_->path_for(best->step) : "");
  if (!is_idle && !config_.evaluation.during_training()) log_total(record_.images_per_sec);
  // If there was nothing left to do, the record of the run that did the work is kept.
  if (!is_idle || !std::filesystem::exists(result_file_)) write_record();
}

void Run::record_unfinished() {
  record_.finished = false;
  record_.images_per_sec = NAN;
  record_.peak_bytes = backend_->peak_bytes();
  if (record_.steps.empty()) record_.steps = history_.take_steps();
  write_record();
}

void Run::write_record() const {
  if (!result_file_.empty()) cnnbench::write_record(result_file_, record_);
}

}  // namespace

bool run_replica(const Config& config, const Replica& replica, Sources& sources) {
  Run run(config, replica, sources);
  std::optional<SpinGovernor> governor;
  if (replica.index_in_process == 0) governor.emplace();
  run.start();
  return run.record().faults.empty();
}

bool run(const Config& config) {
  Sources sources;
  if (config.dry_run) {  // A dry run plans one replica, and waits for no peer.
    ThreadTeam alone(1, nullptr);
    const ProcessPlacement placement{host_name(), allowed_cores()};
    const ReplicaPlacement place = place_among({placement}, 0, config.job.replicas_in_process, 0);
    return run_replica(config, {.all = alone.member(0), .in_step = alone.member(0), .place = place}, sources);
  }
  std::atomic<bool> is_sound = true;
  run_job(config.job, [&](const Replica& replica) {
    if (replica.interconnect != nullptr) copy_log_to([&](std::string_view line) { replica.interconnect->relay(line); });
    const absl::Cleanup stop_relaying = [] { copy_log_to(nullptr); };
    if (!run_replica(config, replica, sources)) is_sound = false;
  });
  return is_sound;
}

}  // namespace cnnbench
