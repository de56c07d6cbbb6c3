#include "accept/examination.h"

#include <fmt/ranges.h>

#include "backend/ceilings.h"
#include "backend/tuner.h"
#include "base/cores.h"
#include "base/host.h"
#include "train/kernel_choice.h"
#include "train/replicas.h"
#include "train/self_check.h"

namespace cnnbench {

std::unique_ptr<Backend> open_alone(Config config, const Place& place) {
  ThreadTeam alone(1, nullptr);
  return open_device(config, {.all = alone.member(0), .in_step = alone.member(0), .place = place});
}

Examination::Examination(Config config, const Place& place)
    : config_(std::move(config)),
      replica_{.all = alone_.member(0), .in_step = alone_.member(0), .place = place},
      backend_(open_device(config_, replica_)) {}

std::string Examination::workload() const {
  const int64_t side = config_.network.image_size;
  return fmt::format("{}{} at batch {} in {}", config_.model->name,
                     side == config_.model->image_size ? "" : fmt::format(" on {} pixels", side), config_.network.batch,
                     config_.precision_name);
}

int64_t Examination::available_bytes() const {
  return backend_->available_bytes() / (config_.gpus ? 1 : replica_.place.on_host);
}

void Examination::identify(DeviceRecord& record) const {
  const std::unique_ptr<Sensors> sensors = open_sensors(config_, replica_);
  record.device = device_label(config_, replica_);
  record.gpus_on_host = config_.gpus ? config_.gpus->count() : 0;
  record.workload = workload();
  record.batch = config_.network.batch;
  record.identity = sensors->identity();
  record.setup = backend_->facts();
  record.name = record.setup.extract(config_.gpus ? "gpu" : "cpu").mapped();
  record.setup["precision"] = config_.precision_name;
  record.setup.merge(sensors->setup());
  record.setup.merge(tuning_variables());
  for (const char* own : {"CUDA_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"}) record.setup.erase(own);
  if (config_.gpus) {
    for (const auto& [key, value] : cpu_sensors(allowed_cores())->setup()) record.setup["host_" + key] = value;
  }
  for (DeviceRecord::Facts* facts : {&record.identity, &record.setup})
    std::erase_if(*facts, [](const auto& fact) { return fact.second.empty(); });
  plan_within(config_, *backend_, available_bytes());  // Refuses a batch that is too large now, and not after an hour.
}

void Examination::test_self(DeviceRecord& record) {
  for (const Check& check : checks_for(kind_of_device(config_.gpus), config_.model->name)) {
    if (check.precision.name != config_.precision_name || check.is_skipped(*backend_)) continue;
    ++record.checks;
    if (const std::optional<std::string> fault = check.run(*backend_))
      record.check_faults.push_back(fmt::format("{}, {}: {}", check.row, check.name, *fault));
  }
}

// A burst of a few milliseconds says nothing of ranks that take turns on one core.
void Examination::measure_ceilings(DeviceRecord& record) {
  if (!config_.gpus && replica_.place.cores.empty()) return;
  record.peak_flops = measure_peak_flops(*backend_, config_.network.dtype);
  record.peak_bandwidth = measure_bandwidth(*backend_);
}

std::string Examination::kernels_file() const {
  return fmt::format("kernels/{:016x}.tsv", stable_hash(fmt::format("{} {}", workload(), backend_->facts())));
}

std::string Examination::tune() {
  Plan plan = make_plan(config_, *backend_, {});
  return to_text(choose_kernels(config_, *backend_, replica_.all, nullptr, available_bytes(), plan).choices);
}

void Examination::start_soak(const std::string& choices, DeviceRecord& record) {
  record.recipe = fmt::format("{:016x}", stable_hash(kernels_file() + choices));
  trainer_ = std::make_unique<Trainer>(*backend_, make_plan(config_, *backend_, choices_in(choices)));
  trainer_->initialize(Random(config_.seed) / "weights", config_.step);
  const auto input =
      open_input(config_, nullptr, loader_options(config_, *backend_, record.batch), Random(config_.seed) / "input");
  trainer_->feed(Phase::kTraining, input->next());
  soak_ = std::make_unique<Soak>(*trainer_, Phase::kTraining, open_sensors(config_, replica_));
  soak_->repeat(steps_in_a_row());
}

void Examination::soak(double seconds, DeviceRecord& record, absl::FunctionRef<void()> save) {
  soak_->restart_clock();
  Stopwatch since_saved;
  do {
    soak_->count(steps_in_a_row() * record.batch, soak_->repeat(steps_in_a_row()));
    if (since_saved.seconds() < 60) continue;
    record.soak = soak_->record();
    save();
    since_saved = {};
  } while (soak_->seconds() < seconds);
  record.soak = soak_->record();
}

}  // namespace cnnbench
