#include <algorithm>

#include <re2/re2.h>

#include "base/child.h"
#include "base/error.h"
#include "base/file.h"
#include "base/lists.h"
#include "base/progress.h"
#include "base/signals.h"
#include "base/text.h"
#include "cli/suite_plan.h"
#include "cli/verdict_files.h"
#include "report/read/inputs.h"
#include "report/report.h"
#include "results/log.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

std::string reason_of(const ChildOutcome& outcome) {
  if (outcome.failure.empty())
    return "it wrote no record with a rate. With -H, the first host must see the folder of --out.";
  std::string error;
  return RE2::PartialMatch(outcome.output, RE2("error: (.*)", RE2::Latin1), &error) ? error : outcome.failure + ".";
}

class Suite {
 public:
  explicit Suite(SuitePlan plan) : plan_(std::move(plan)), lock_(plan_.folder / ".lock") {
    if (!lock_.try_lock()) throw UserError("another suite is running in {}.", plan_.folder.string());
  }

  // Runs every cell once in each round. Every second round runs in reverse, so that drift in the machine's speed
  // favours no cell.
  void run() {
    std::vector<std::pair<PlannedCell*, int>> missing;
    for (int repeat = 1; repeat <= plan_.repeats; ++repeat) {
      for (size_t i = 0; i < plan_.cells.size(); ++i) {
        PlannedCell& cell = plan_.cells[repeat % 2 == 1 ? i : plan_.cells.size() - 1 - i];
        const fs::path path = record_path(plan_.folder, cell.entry, repeat);
        if (const std::optional<RunRecord> record = try_reading_record(path)) {
          settle_batch(cell, *record);
        } else {
          fs::remove(path);
          missing.emplace_back(&cell, repeat);
        }
      }
    }
    log_line(fmt::format("{} with {} each: {} to do", count_of(std::ssize(plan_.cells), "cell"),
                         count_of(plan_.repeats, "repeat"), count_of(std::ssize(missing), "run")));
    write_index();
    Progress progress("Suite", missing.size());
    for (int64_t done = 0; const auto& [cell, repeat] : missing) {
      progress.show(done++);
      if (pending_signal() != 0) return;
      if (!cell->entry.failure.empty()) continue;
      const std::string result = run_once(*cell, repeat);
      log_line(fmt::format("[{}/{}] {}: {}", done, missing.size(), cell->entry.name, result));
      write_index();
    }
  }

  void conclude() const {
    std::vector<Setup> setups = read_inputs(std::array{plan_.folder.string()});
    const bool has_results = std::ranges::any_of(setups, &Setup::has_results);
    const std::optional<double> limit = plan_.flags.find<double>("fail_below");
    Report report = make_report(std::move(setups), limit);
    report.command = "suite";
    write_file(plan_.folder / "report.html", to_html(report.page));
    write_file(plan_.folder / "results.md", to_markdown(report.summary));
    write_file(plan_.folder / "results.csv", to_csv(report.tables[0].table));
    log_line(fmt::format("\n{}\nThe report is {}", to_text(report.summary), (plan_.folder / "report.html").string()));
    report.is_judged = has_results && pending_signal() == 0;
    write_verdict(report, plan_.flags);
    throw_if_interrupted();
    if (!has_results) throw UserError("every run of the suite failed.");
    if (limit && report.status() == Status::kFail) throw FaultFound();
  }

 private:
  // All repeats use the batch size that the first one found.
  static void settle_batch(PlannedCell& cell, const RunRecord& record) {
    const auto word = std::ranges::find(cell.words, kLargestBatch);
    if (word == cell.words.end() || !record.config.contains("batch_size")) return;
    *word = "--batch_size=" + setting_text(record.config.at("batch_size"));
    cell.entry.command = shown_command(cell.words);
  }

  // A run refuses an oversized batch at once, and names the largest that fits. Free memory varies, so this leaves a
  // margin of 4%.
  static ChildOutcome run_with_largest_batch(std::vector<std::string> words) {
    const auto word = std::ranges::find(words, kLargestBatch);
    ChildOutcome outcome;
    int64_t batch = 1'000'000'000;
    for (int tries = 0; tries < 4 && pending_signal() == 0; ++tries) {
      *word = fmt::format("--batch_size={}", batch);
      outcome = run_child(words);
      if (outcome.failure.empty() ||
          !RE2::PartialMatch(outcome.output, R"(The largest that fits is --\w+=(\d+))", &batch))
        break;
      batch -= batch / 25;
    }
    return outcome;
  }

  std::string run_once(PlannedCell& cell, int repeat) const {
    fs::path path = fs::absolute(record_path(plan_.folder, cell.entry, repeat));
    std::vector<std::string> words = cell.words;
    words.push_back("--result_file=" + path.string());
    const ChildOutcome outcome =
        std::ranges::count(words, kLargestBatch) > 0 ? run_with_largest_batch(words) : run_child(words);
    const std::optional<RunRecord> record = try_reading_record(path);
    if (!record) fs::remove(path);
    write_file(path.replace_extension(".log"), outcome.output);
    if (record) {
      settle_batch(cell, *record);
      return fmt::format("{:.2f} images/s", record->images_per_sec);
    }
    if (pending_signal() != 0) return "interrupted. Run the same command again to continue.";
    cell.entry.failure = reason_of(outcome);
    return "failed: " + cell.entry.failure;
  }

  void write_index() const { write_suite_index(plan_.folder, vector_of(plan_.cells, &PlannedCell::entry)); }

  SuitePlan plan_;
  AppendFile lock_;
};

}  // namespace

void suite_command(Arguments arguments) {
  SuitePlan plan = plan_suite(arguments);
  if (plan.dry_run) {
    for (const PlannedCell& cell : plan.cells) log_line(cell.entry.command);
    return;
  }
  require_writable_verdict(plan.flags);
  Suite suite(std::move(plan));
  defer_signals();
  suite.run();
  suite.conclude();
}

}  // namespace cnnbench
