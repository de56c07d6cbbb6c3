#include "accept/examination.h"

#include <fmt/ranges.h>

#include "backend/tuning/ceilings.h"
#include "backend/tuning/tuner.h"
#include "base/cores.h"
#include "base/host.h"
#include "check/self_check.h"
#include "comm/thread_team.h"
#include "run/inputs.h"
#include "run/kernel_choice.h"
#include "run/memory_budget.h"

namespace cnnbench {

std::string Examination::workload() const {
  const int64_t side = config_.network.image_size;
  return fmt::format("{}{} at batch {} in {}", config_.model->name,
                     side == config_.model->image_size ? "" : fmt::format(" on {} pixels", side), config_.network.batch,
                     config_.precision.name);
}

void Examination::identify(DeviceRecord& record) const {
  const bool is_gpu = !backend_->is_host();
  const std::unique_ptr<Sensors> sensors = device_.open_sensors();
  record.device = device_.label();
  record.gpus_on_host = is_gpu ? config_.platform->count() : 0;
  record.workload = workload();
  record.batch = config_.network.batch;
  record.image_size = config_.network.image_size;
  record.identity = sensors->identity();
  record.setup = backend_->facts();
  record.name = record.setup.extract(is_gpu ? "gpu" : "cpu").mapped();
  record.setup["precision"] = config_.precision.name;
  record.setup.merge(sensors->setup());
  record.setup.merge(tuning_variables());
  for (const char* own : {"CUDA_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"}) record.setup.erase(own);
  if (is_gpu) {
    for (const auto& [key, value] : cpu_sensors(allowed_cores())->setup()) record.setup["host_" + key] = value;
  }
  for (DeviceRecord::Facts* facts : {&record.identity, &record.setup})
    std::erase_if(*facts, [](const auto& fact) { return fact.second.empty(); });
  plan_within_memory(config_, device_);  // Refuses a batch that is too large now, and not after an hour.
}

void Examination::test_self(DeviceRecord& record) {
  for (const Check& check : checks_for(config_.platform->traits_of(device_.index), config_.model->name)) {
    if (check.precision != config_.precision || check.is_skipped(*backend_)) continue;
    ++record.checks;
    if (const std::optional<std::string> fault = check.run(*backend_))
      record.check_faults.push_back(fmt::format("{}, {}: {}", check.row, check.name, *fault));
  }
}

// A burst of a few milliseconds says nothing of ranks that take turns on one core.
void Examination::measure_ceilings(DeviceRecord& record) {
  if (backend_->is_host() && place_.cores.empty()) return;
  record.peak_flops = measure_peak_flops(*backend_, config_.network.dtype);
  record.peak_bandwidth = measure_bandwidth(*backend_);
}

std::string Examination::kernels_file() const {
  return fmt::format("kernels/{:016x}.tsv", stable_hash(fmt::format("{} {}", workload(), backend_->facts())));
}

std::string Examination::tune() {
  Plan plan = plan_within_memory(config_, device_);
  return to_text(choose_kernels(config_.kernels, device_, ThreadTeam(1, nullptr).member(0), nullptr, plan).choices);
}

void Examination::start_soak(const std::string& choices, DeviceRecord& record) {
  record.recipe = fmt::format("{:016x}", stable_hash(kernels_file() + choices));
  trainer_ = std::make_unique<Trainer>(*backend_, make_plan(config_.plan_options(), *backend_, choices_in(choices)));
  trainer_->initialize(Random(config_.seed) / "weights", config_.step);
  const auto input =
      open_input(config_, nullptr, loader_options(config_, device_, record.batch), Random(config_.seed) / "input");
  trainer_->feed(Phase::kTraining, input->next());
  soak_ = std::make_unique<Soak>(*trainer_, Phase::kTraining, device_.open_sensors());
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
