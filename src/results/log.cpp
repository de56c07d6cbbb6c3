#include "results/log.h"

#include <cmath>

#include <fmt/format.h>

#include "base/error.h"
#include "base/text.h"
#include "results/latency.h"
#include "results/statistics.h"
#include "results/verdict.h"

namespace cnnbench {
namespace {

thread_local std::function<void(std::string_view)> log_listener;

// Logs the time of one step, averaged over the replicas.
void log_ranks(const RunRecord& record) {
  if (!record.transport.empty()) log_field("Transport", record.transport);
  if (record.ranks.size() < 2 || record.steps.empty()) return;
  const RankRecord mean = mean_step_of(record.ranks);
  log_field("Mean step",
            fmt::format("{:.1f} ms of compute, {:.1f} of input and {:.1f} of exposed communication",
                        1e3 * mean.compute_seconds, 1e3 * mean.input_seconds, 1e3 * mean.communication_seconds));
  if (const std::optional<Straggler> straggler = find_straggler(record.ranks)) {
    const RankRecord& rank = record.ranks[straggler->rank];
    log_field("Straggler", fmt::format("rank {} ({} on {}) takes {:.0f}% longer than the others, mostly in {}",
                                       straggler->rank, rank.device, rank.host, 100 * (straggler->slowdown - 1),
                                       straggler->is_in_input ? "input" : "compute"));
  }
}

void log_input_wait(const RunRecord& record, const StepRecord& total) {
  constexpr double kWorthALine = 0.05;
  const bool is_real = !setting_text(record.config.at("data_dir")).empty();
  if (!is_real || total.input_wait_seconds <= kWorthALine * total.seconds) return;
  log_field("Input", fmt::format("steps waited for it {:.0f}% of the time, mostly for {}. {}",
                                 100 * total.input_wait_seconds / total.seconds,
                                 waited_for_storage(total) ? "storage" : "decoding", input_advice(total)));
}

void log_soak(const SoakRecord& soak) {
  log_field("Soak", fmt::format("{} of {} of a fixed step gave the same bits, over {}", soak.repeats - soak.mismatches,
                                count_of(soak.repeats, "repeat"), format_duration(merged(soak.samples).seconds)));
  if (const std::string sensors = describe_sensors(soak); !sensors.empty()) log_field("Sensors", sensors);
  if (!soak.unread.empty()) log_field("Not read", soak.unread);
}

void log_verdict(const Efficiency& efficiency) {
  if (efficiency.bottleneck.empty()) return;
  log_field("Verdict", describe_verdict(efficiency));
  log_field("", describe_shares(efficiency));
  if (efficiency.winograd_share > 0) log_field("", describe_counting(efficiency));
  log_field("Next", efficiency.advice);
}

}  // namespace

void copy_log_to(std::function<void(std::string_view)> listener) { log_listener = std::move(listener); }

void log_line(std::string_view line) {
  if (is_quiet()) return;
  if (log_listener) log_listener(line);
  print_out(fmt::format("{}\n", line));
}

void log_field(std::string_view label, std::string_view value) {
  log_line(fmt::format("{:<12} {}", label.empty() ? "" : fmt::format("{}:", label), value));
}

void log_header(const LogHeader& header) {
  log_field("cnnbench", CNNBENCH_VERSION);
  log_field("Model", header.model);
  log_field("Dataset", header.dataset);
  log_field("Mode", header.mode);
  log_field("SingleSess", header.is_single_session() ? "True" : "False");
  log_field("Batch size", fmt::format("{} global", header.global_batch));
  log_field("", fmt::format("{} per device", header.batch));
  log_field("Num batches", std::to_string(header.steps));
  log_field("Num epochs", fmt::format("{:.2f}", header.epochs));
  log_field("Devices", header.devices);
  log_field("NUMA bind", header.numa_bind ? "True" : "False");
  log_field("Data format", header.data_format);
  if (header.rewriter_config) log_field("RewriterConfig", *header.rewriter_config);
  log_field("Optimizer", header.optimizer);
  log_field("Variables", header.variable_update);
  if (header.variable_update == "replicated" || header.variable_update.ends_with("all_reduce"))
    log_field("AllReduce", header.all_reduce_spec.value_or("None"));
  if (header.sync) log_field("Sync", *header.sync ? "True" : "False");
  if (header.horovod_device) log_field("Horovod on", *header.horovod_device);
  log_line(std::string(10, '='));
}

std::string step_titles(std::string_view loss_title, bool with_accuracy) {
  return fmt::format("Step\tImg/sec\t{}{}", loss_title, with_accuracy ? "\ttop_1_accuracy\ttop_5_accuracy" : "");
}

std::string step_line(int64_t step, const Throughput& throughput, double loss, std::optional<Accuracy> accuracy) {
  std::string line = fmt::format("{}\timages/sec: {:.1f} +/- {:.1f} (jitter = {:.1f})\t{:.3f}", step,
                                 throughput.images_per_sec(), throughput.uncertainty(), throughput.jitter(),
                                 std::isnan(loss) ? std::abs(loss) : loss);  // Never "-nan".
  if (accuracy) line += fmt::format("\t{:.3f}\t{:.3f}", accuracy->top_1, accuracy->top_5);
  return line;
}

void log_loaded(const std::filesystem::path& weights) {
  log_line(fmt::format("Successfully loaded model from {}.", weights.string()));
}

void log_summary(const RunRecord& record, const StepRecord& total) {
  if (record.seconds_to_accuracy) {
    log_field("Reached", fmt::format("the accuracy at step {}, {:.1f} s after this run started",
                                     record.evaluations.back().step, *record.seconds_to_accuracy));
  }
  if (record.skipped_examples > 0) {
    log_field("Skipped", fmt::format("{} examples whose pictures cannot be decoded", record.skipped_examples));
  }
  log_input_wait(record, total);
  log_ranks(record);
  log_field("Peak memory", format_bytes(record.peak_bytes));
  if (record.latency) {
    log_field("Latency",
              fmt::format("median {:.2f} ms, 99th percentile {:.2f} ms, over {}", 1e3 * record.latency->median_seconds,
                          1e3 * record.latency->p99_seconds, count_of(total.step, "step")));
    log_field("", fmt::format("90th percentile {:.2f} ms", 1e3 * record.latency->p90_seconds.value_or(NAN)));
    const auto lacks_steps = [&](const Percentile& percentile) { return total.step < percentile.least_steps(); };
    if (const auto* unsure = std::ranges::find_if(kPercentiles, lacks_steps); unsure != kPercentiles.end())
      log_field("", fmt::format("A reliable {} needs at least {} steps.", unsure->name, unsure->least_steps()));
  }
  if (record.soak) log_soak(*record.soak);
  for (const std::string& fault : record.faults) log_field("FAULT", fault);
  for (const std::string& warning : record.warnings) log_field("Warning", warning);
  log_verdict(record.efficiency);
}

void log_best(const BestEvaluation& best, const std::filesystem::path& checkpoint) {
  const auto [low, high] = interval_of_share(best.top_1, best.examples);
  log_field("Best", fmt::format("{:.1f}% top-1 accuracy on {} examples (95% interval: {:.1f}% to {:.1f}%), at step {}",
                                100 * best.top_1, best.examples, 100 * low, 100 * high, best.step));
  if (!best.is_kept) return log_field("", "Its checkpoint was not kept. To keep it, give --keep_best_checkpoint.");
  log_field("", "These examples were used to choose the best step. On other pictures, it may score a little lower.");
  log_field("", fmt::format("Its checkpoint is {}", checkpoint.string()));
}

void log_total(double images_per_sec) {
  const std::string rule(64, '-');
  log_line(fmt::format("{}\ntotal images/sec: {:.2f}\n{}", rule, images_per_sec, rule));
}

}  // namespace cnnbench
