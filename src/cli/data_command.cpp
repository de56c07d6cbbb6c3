#include <algorithm>

#include "base/host.h"
#include "base/parallel.h"
#include "base/signals.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/configure_parts.h"
#include "data/convert.h"
#include "data/verify.h"
#include "results/log.h"

namespace cnnbench {
namespace {

std::string size_text(Size size) { return fmt::format("{}x{}", size.width, size.height); }

// Returns the label as the user knows it: the class name if there is one, or else the stored number.
std::string class_text(const DataSet& data, int32_t label) {
  const int64_t stored = label - data.labels.offset, number = stored - data.first_label;
  const bool is_named = number >= 0 && number < std::ssize(data.class_names);
  return is_named ? fmt::format("{:?}", data.class_names[number]) : fmt::format("label {}", stored);
}

void print_split(const DataSet& data, const SplitSummary& summary) {
  constexpr size_t kMostListed = 20;
  log_field(name_of(summary.split), fmt::format("{} examples, {} usable, in {} classes", summary.examples,
                                                summary.usable, summary.by_label.size()));
  if (summary.usable == 0) return;
  log_field("",
            fmt::format("{}, {} a picture", format_bytes(summary.bytes), format_bytes(summary.bytes / summary.usable)));
  log_field("", fmt::format("from {} to {} pixels, with a median of {}", size_text(summary.smallest),
                            size_text(summary.largest), size_text(summary.median)));
  const auto print_class = [&](const std::pair<const int32_t, int64_t>& count, std::string_view remark) {
    log_field("", fmt::format("{:>8}  {}{}", count.second, class_text(data, count.first), remark));
  };
  if (summary.by_label.size() <= kMostListed) {
    for (const auto& count : summary.by_label) print_class(count, "");
    return;
  }
  const auto [fewest, most] =
      std::ranges::minmax_element(summary.by_label, {}, [](auto count) { return count.second; });
  print_class(*summary.by_label.begin(), ", the first");
  print_class(*summary.by_label.rbegin(), ", the last");
  print_class(*fewest, ", the smallest");
  print_class(*most, ", the largest");
}

void verify_command(const Flags& flags, const std::string& folder) {
  flags.allow_only("data verify",
                   {"num_classes", "label_offset", "validation_labels", "validation_split", "tf_random_seed"});
  DataSet data = configure_data_set(flags, folder);
  data.labels =
      configure_labels(flags, data, default_classes_of(data.format == DataFormat::kCifar ? "cifar10" : "imagenet"));
  const auto [splits, problems] = verify(data);

  for (const auto& [stops_a_run, text] : problems)
    log_line(fmt::format("{}: {}", stops_a_run ? "error" : "warning", text));
  constexpr std::array kFormats{"TFRecords", "class folders", "CIFAR-10 files", "Flowers-102"};
  log_field("Data", fmt::format("{}, for a model of {} classes", kFormats[static_cast<size_t>(data.format)],
                                data.labels.classes));
  for (const SplitSummary& summary : splits) print_split(data, summary);
  const int64_t errors = std::ranges::count(problems, true, &Problem::stops_a_run);
  log_field("Problems",
            fmt::format("{} that would stop a run, and {} that would not", errors, problems.size() - errors));
  if (errors > 0)
    throw UserError("a run on {} would be refused: {}", folder,
                    std::ranges::find(problems, true, &Problem::stops_a_run)->text);
}

void convert_command(const Flags& flags, const std::string& from, const std::string& to) {
  flags.allow_only("data convert", {"max_side", "validation_labels", "validation_split", "tf_random_seed"});
  const DataSet data = configure_data_set(flags, from);
  defer_signals();
  for (const ConvertedSplit& done : convert(data, to, flags.find<int64_t>("max_side"))) {
    log_field(name_of(done.split),
              fmt::format("{} examples in {}, {}; {} encoded anew, {} skipped", done.examples,
                          count_of(done.shards, "shard"), format_bytes(done.bytes), done.reencoded, done.skipped));
  }
  log_line(fmt::format("Wrote {} classes. Train with --data_dir={}", data.class_names.size(), to));
}

}  // namespace

void data_command(Arguments arguments) {
  std::vector<std::string> words;
  const Flags flags = parse_flags(arguments, &words);
  set_thread_count(usable_cores());
  if (words.size() == 2 && words[0] == "verify") return verify_command(flags, words[1]);
  if (words.size() == 3 && words[0] == "convert") return convert_command(flags, words[1], words[2]);
  throw UserError("usage: cnnbench data verify FOLDER, or cnnbench data convert CLASS_FOLDERS NEW_FOLDER");
}

}  // namespace cnnbench
