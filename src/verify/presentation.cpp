#include "verify/presentation.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include <fmt/ranges.h>

#include "base/text.h"
#include "results/log.h"

namespace cnnbench {
namespace {

std::string size_text(Size size) { return fmt::format("{}x{}", size.width, size.height); }

// Returns null if the data has no name for the label.
const std::string* class_name(const DataSet& data, int32_t label) {
  const int64_t number = label - data.labels.offset - data.first_label;
  return number >= 0 && number < std::ssize(data.class_names) ? &data.class_names[number] : nullptr;
}

// Returns the label as the user knows it: the class name if there is one, or else the stored number.
std::string class_text(const DataSet& data, int32_t label, bool is_quoted = false) {
  const std::string* name = class_name(data, label);
  if (name == nullptr) return fmt::format("label {}", label - data.labels.offset);
  return is_quoted ? fmt::format("{:?}", *name) : *name;
}

std::string format_text(const DataSet& data) {
  return fmt::format("{}, for a model of {} classes",
                     data.training_table ? "pictures with a table" : name_of(data.format), data.labels.classes);
}

std::string problems_text(const Findings& findings) {
  const int64_t errors = std::ranges::count(findings.problems, true, &Problem::stops_a_run);
  return fmt::format("{} that would stop a run, and {} that would not", errors, findings.problems.size() - errors);
}

std::string twins_text(const Findings& findings) {
  return fmt::format("{} in two splits, and {} in two classes", count_of(findings.pictures_in_two_splits, "picture"),
                     findings.pictures_in_two_classes);
}

void log_split(const DataSet& data, const SplitSummary& summary) {
  constexpr size_t kMostListed = 20;
  log_field(name_of(summary.split), fmt::format("{} examples, {} usable, in {} classes", summary.examples,
                                                summary.usable, summary.by_label.size()));
  if (summary.usable == 0) return;
  log_field("",
            fmt::format("{}, {} a picture", format_bytes(summary.bytes), format_bytes(summary.bytes / summary.usable)));
  log_field("", fmt::format("from {} to {} pixels, with a median of {}", size_text(summary.size_at(0)),
                            size_text(summary.size_at(1)), size_text(summary.size_at(0.5))));
  if (summary.traits.transparent + summary.traits.turned > 0) {
    log_field("", fmt::format("{} with transparent parts, and {} with an EXIF orientation", summary.traits.transparent,
                              summary.traits.turned));
  }
  const auto log_class = [&](const std::pair<const int32_t, int64_t>& count, std::string_view remark) {
    log_field("", fmt::format("{:>8}  {}{}", count.second, class_text(data, count.first, true), remark));
  };
  if (summary.by_label.size() <= kMostListed) {
    for (const auto& count : summary.by_label) log_class(count, "");
    return;
  }
  const auto [fewest, most] =
      std::ranges::minmax_element(summary.by_label, {}, [](auto count) { return count.second; });
  log_class(*summary.by_label.begin(), ", the first");
  log_class(*summary.by_label.rbegin(), ", the last");
  log_class(*fewest, ", the smallest");
  log_class(*most, ", the largest");
}

Section summary_section(const DataSet& data, const Findings& findings) {
  Section section{"Summary"};
  const bool is_refused = std::ranges::count(findings.problems, true, &Problem::stops_a_run) > 0;
  section.add(Paragraph{is_refused ? "A run on this data would be refused." : "A run can use this data.",
                        is_refused ? Paragraph::kBadNews : Paragraph::kGoodNews});
  section.add(Paragraph{fmt::format("It holds {}. Problems: {}. Identical: {}.", format_text(data),
                                    problems_text(findings), twins_text(findings))});
  for (const std::string& remark : *data.remarks) section.add(Paragraph{fmt::format("Note: {}.", remark)});
  Table table{{"Split", ">Examples", ">Usable", ">Classes", ">Size", ">Transparent", ">EXIF orientation"}};
  for (const SplitSummary& split : findings.splits) {
    table.rows.push_back({std::string(name_of(split.split)), std::to_string(split.examples),
                          std::to_string(split.usable), std::to_string(split.by_label.size()),
                          format_bytes(split.bytes), std::to_string(split.traits.transparent),
                          std::to_string(split.traits.turned)});
  }
  if (!table.rows.empty()) section.add(table);
  return section;
}

Section problems_section(std::vector<Problem> problems) {
  constexpr size_t kMostListed = 200;
  Section section{"Problems"};
  std::ranges::stable_partition(problems, &Problem::stops_a_run);
  for (const auto& [stops_a_run, text] : problems | std::views::take(kMostListed))
    section.add(Paragraph{text, stops_a_run ? Paragraph::kFault : Paragraph::kWarning});
  if (problems.size() > kMostListed)
    section.add(Paragraph{fmt::format("The command's output lists {} more.", problems.size() - kMostListed)});
  return section;
}

Section twins_section(const DataSet& data, const Findings& findings) {
  Section section{"Identical pictures"};
  if (findings.twins.empty()) return section;
  section.add(
      Paragraph{fmt::format("{}. A picture in two splits makes the accuracy look too good. A picture in two classes "
                            "has the wrong label in one of them. These are the first {}.",
                            twins_text(findings), findings.twins.size())});
  constexpr size_t kMostCopies = 10;
  Gallery gallery;
  for (const auto& [copies, thumbnail] : findings.twins) {
    Gallery::Row& row = gallery.rows.emplace_back(Gallery::Row{.pictures = {{copies[0].place, thumbnail}}});
    for (const auto& [split, label, place] : copies | std::views::take(kMostCopies))
      row.lines.push_back(fmt::format("{}, {}: {}", name_of(split), class_text(data, label, true), place));
    if (copies.size() > kMostCopies) row.lines.push_back(fmt::format("and {} more", copies.size() - kMostCopies));
  }
  section.add(gallery);
  return section;
}

using Counts = std::map<int64_t, int64_t>;

// Draws a bar for each key and split.
BarChart chart_of(std::string title, const Findings& findings, absl::FunctionRef<Counts(const SplitSummary&)> counts_of,
                  absl::FunctionRef<std::string(int64_t)> label_of) {
  BarChart chart{std::move(title)};
  std::map<int64_t, std::vector<int64_t>> by_key;
  for (const SplitSummary& split : findings.splits) {
    for (const auto& [key, count] : counts_of(split)) {
      by_key[key].resize(findings.splits.size());
      by_key[key][chart.legend.size()] = count;
    }
    chart.legend.push_back({std::string(name_of(split.split)), static_cast<int>(chart.legend.size())});
  }
  for (const auto& [key, counts] : by_key) {
    BarChart::Group& group = chart.groups.emplace_back(BarChart::Group{label_of(key)});
    for (int colour = 0; const int64_t count : counts)
      group.bars.push_back({.value = static_cast<double>(count), .text = std::to_string(count), .colour = colour++});
  }
  return chart;
}

Section sizes_section(const Findings& findings) {
  Section section{"Picture sizes"};
  const auto by_shorter_side = [](const SplitSummary& split) {
    Counts counts;
    for (const auto& [key, count] : split.by_size)
      counts[std::bit_floor<uint64_t>(std::min(key.first / key.second, key.second))] += count;
    return counts;
  };
  const BarChart chart = chart_of("Pictures by their shorter side", findings, by_shorter_side,
                                  [](int64_t side) { return fmt::format("{} to {} pixels", side, 2 * side - 1); });
  if (chart.groups.empty()) return section;
  Table table{{"Split", ">Smallest", ">Median", ">Largest"}};
  for (const SplitSummary& split : findings.splits) {
    table.rows.push_back({std::string(name_of(split.split)), size_text(split.size_at(0)), size_text(split.size_at(0.5)),
                          size_text(split.size_at(1))});
  }
  section.blocks = {chart, table};
  return section;
}

Section class_sizes_section(const DataSet& data, const Findings& findings) {
  Section section{"Class sizes"};
  BarChart chart = chart_of(
      "Usable pictures in each class", findings,
      [](const SplitSummary& split) { return Counts(split.by_label.begin(), split.by_label.end()); },
      [&](int64_t label) { return class_text(data, label); });
  constexpr size_t kExtremes = 15;
  if (chart.groups.size() > 2 * kExtremes) {
    chart.title = fmt::format("The {0} largest and {0} smallest of {1} classes", kExtremes, chart.groups.size());
    std::ranges::stable_sort(chart.groups, std::greater(), [](const auto& group) { return group.bars[0].value; });
    chart.groups.erase(chart.groups.begin() + kExtremes, chart.groups.end() - kExtremes);
  }
  if (!chart.groups.empty()) section.add(chart);
  return section;
}

Section thumbnails_section(const DataSet& data, const SplitSummary& split, bool is_folded) {
  Section section{.title = fmt::format("Pictures in {}", name_of(split.split)), .is_folded = is_folded};
  Gallery gallery;
  for (const auto& [label, thumbnails] : split.thumbnails) {
    gallery.rows.push_back({{class_text(data, label), count_of(split.by_label.at(label), "picture")}});
    for (const auto& [place, jpeg] : thumbnails) gallery.rows.back().pictures.push_back({place, jpeg});
  }
  if (gallery.rows.size() < split.by_label.size())
    section.add(
        Paragraph{fmt::format("These are the first {} of {} classes.", gallery.rows.size(), split.by_label.size())});
  if (!gallery.rows.empty()) section.add(gallery);
  return section;
}

}  // namespace

void log_findings(const DataSet& data, const Findings& findings) {
  for (const auto& [stops_a_run, text] : findings.problems)
    log_line(fmt::format("{}: {}", stops_a_run ? "error" : "warning", text));
  log_field("Data", format_text(data));
  for (const std::string& remark : *data.remarks) log_field("", remark);
  for (const SplitSummary& summary : findings.splits) log_split(data, summary);
  if (!findings.twins.empty()) {
    const std::vector<Twins::Copy>& first = findings.twins[0].copies;
    log_field("Identical", fmt::format("{}, such as {} and {}", twins_text(findings), first[0].place, first[1].place));
  }
  log_field("Problems", problems_text(findings));
}

Report report_of(const DataSet& data, const Findings& findings) {
  Document page{"The data in " + data.request.folder.string(),
                {summary_section(data, findings), problems_section(findings.problems),
                 class_sizes_section(data, findings), sizes_section(findings)}};
  for (const SplitSummary& split : findings.splits)
    page.sections.push_back(thumbnails_section(data, split, &split != findings.splits.data()));
  page.sections.push_back(twins_section(data, findings));

  Table problems{{"severity", "problem"}};
  for (const auto& [stops_a_run, text] : findings.problems)
    problems.rows.push_back({stops_a_run ? "error" : "warning", text});
  const bool is_usable = std::ranges::none_of(findings.problems, &Problem::stops_a_run);
  return {.command = "data verify",
          .page = page,
          .summary = {page.title, {page.sections[0], page.sections[1]}},
          .tables = {{"problems", std::move(problems)}},
          .cases = {{"data", "A run can use it", is_usable ? Status::kPass : Status::kFail, problems_text(findings)}}};
}

}  // namespace cnnbench
