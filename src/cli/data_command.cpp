#include <algorithm>

#include "base/file.h"
#include "base/host.h"
#include "base/parallel.h"
#include "base/signals.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/configure_parts.h"
#include "data/convert.h"
#include "results/log.h"
#include "verify/presentation.h"

namespace cnnbench {
namespace {

void verify_command(const Flags& flags, const std::string& folder) {
  flags.allow_only_those_of("data verify");
  const std::string page = flags.text("out");
  if (!page.empty()) AtomicFile::require_writable(page);
  DataSet data = configure_data_set(flags, folder);
  data.labels =
      configure_labels(flags, data, default_classes_of(data.format == DataFormat::kCifar10 ? "cifar10" : "imagenet"));
  const Findings findings = verify(data, {configure_appearance(flags), !page.empty()});
  log_findings(data, findings);
  if (!page.empty()) {
    write_report(page, report_of(data, findings));
    log_line("Wrote " + page);
  }
  const auto error = std::ranges::find(findings.problems, true, &Problem::stops_a_run);
  if (error != findings.problems.end()) throw UserError("a run on {} would be refused: {}", folder, error->text);
}

// Returns the flags that make a run on the records the same task as one on `data`.
std::vector<std::string> flags_for_training(const Flags& flags, const DataSet& data, const std::string& records) {
  std::vector<std::string> words{"--data_dir=" + records};
  if (data.format == DataFormat::kCifar10) words.emplace_back("--data_name=cifar10");
  if (data.format == DataFormat::kCifar100) words.emplace_back("--data_name=cifar100");
  for (const char* name : {"num_classes", "background", "exif_orientation"}) {
    if (flags.is_changed(name)) words.push_back(fmt::format("--{}={}", name, setting_text(flags.values.at(name))));
  }
  return words;
}

void convert_command(const Flags& flags, const std::string& from, const std::string& to) {
  flags.allow_only_those_of("data convert");
  const DataSet data = configure_data_set(flags, from);
  defer_signals();
  const std::vector<ConvertedSplit> splits =
      convert(data, to, {flags.find<int64_t>("max_side"), configure_appearance(flags)});
  for (const std::string& remark : *data.remarks) log_field("Data", remark);
  for (const ConvertedSplit& done : splits) {
    log_field(name_of(done.split),
              fmt::format("{} examples in {}, {}; {} encoded anew, {} skipped", done.examples,
                          count_of(done.shards, "shard"), format_bytes(done.bytes), done.reencoded, done.skipped));
  }
  log_line(fmt::format(
      "{}. Train with {}",
      data.class_names.empty() ? "Kept the labels" : fmt::format("Wrote {} classes", data.class_names.size()),
      shell_line(flags_for_training(flags, data, to))));
}

}  // namespace

void data_command(Arguments arguments) {
  std::vector<std::string> words;
  const Flags flags = parse_flags(arguments, &words);
  set_thread_count(usable_cores());
  if (words.size() == 2 && words[0] == "verify") return verify_command(flags, words[1]);
  if (words.size() == 3 && words[0] == "convert") return convert_command(flags, words[1], words[2]);
  throw UserError("usage: cnnbench data verify FOLDER, or cnnbench data convert FOLDER NEW_FOLDER");
}

}  // namespace cnnbench
