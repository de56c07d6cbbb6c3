#include <algorithm>
#include <cmath>
#include <map>

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include "base/text.h"
#include "report/sections.h"

namespace cnnbench {
namespace {

double accuracy_of(const EvaluationRecord& evaluation, int64_t label) {
  return 1.0 * evaluation.class_correct[label] / evaluation.class_examples[label];
}

std::vector<int64_t> classes_with_examples(const EvaluationRecord& evaluation) {
  std::vector<int64_t> labels;
  for (int64_t label = 0; label < std::ssize(evaluation.class_examples); ++label) {
    if (evaluation.class_examples[label] > 0) labels.push_back(label);
  }
  return labels;
}

// Returns all classes if they are few. Otherwise it takes those of the most frequent confusions, with each pair
// together.
std::vector<int64_t> classes_for_matrix(const EvaluationRecord& evaluation) {
  constexpr size_t kMostClasses = 12;
  std::vector<int64_t> labels = classes_with_examples(evaluation);
  if (labels.size() > kMostClasses) labels.clear();
  for (const Confusion& confusion : evaluation.confusions) {
    for (const int64_t label : {confusion.label, confusion.predicted}) {
      if (labels.size() < kMostClasses && std::ranges::count(labels, label) == 0) labels.push_back(label);
    }
  }
  return labels;
}

HeatMap confusion_matrix(const RunRecord& run, std::span<const int64_t> labels) {
  const EvaluationRecord& evaluation = run.main_evaluation();
  std::map<std::pair<int64_t, int64_t>, int64_t> counts;
  for (const auto& [label, predicted, examples] : evaluation.confusions) counts[{label, predicted}] = examples;
  HeatMap matrix;
  for (const int64_t label : labels) {
    const int64_t examples = evaluation.class_examples[label];
    HeatMap::Row& row = matrix.rows.emplace_back(class_title(run.class_names, label));
    for (const int64_t predicted : labels) {
      const int64_t count = predicted == label ? evaluation.class_correct[label] : counts[{label, predicted}];
      row.cells.push_back({std::clamp(1.0 * count / std::max<int64_t>(examples, 1), 0.0, 1.0),
                           fmt::format("{} of {} {} taken for {}", count, examples, row.name,
                                       class_title(run.class_names, predicted))});
    }
  }
  return matrix;
}

}  // namespace

bool has_class_counts(const RunRecord& run) {
  if (run.evaluations.empty()) return false;
  const EvaluationRecord& evaluation = run.main_evaluation();
  const int64_t classes = std::ssize(evaluation.class_examples);
  const auto has_classes = [&](const Confusion& confusion) {
    return std::min(confusion.label, confusion.predicted) >= 0 &&
           std::max(confusion.label, confusion.predicted) < classes;
  };
  return classes > 0 && classes == std::ssize(evaluation.class_correct) && evaluation.examples > 0 &&
         std::ranges::all_of(evaluation.confusions, has_classes);
}

Paragraph accuracy_headline(const RunRecord& run) {
  const EvaluationRecord& evaluation = run.main_evaluation();
  const auto [low, high] = interval_of_share(evaluation.top_1, evaluation.examples);
  std::string text =
      fmt::format("Top-1 accuracy is {:.1f}% on {}. Its 95% interval is {:.1f}% to {:.1f}%.", 100 * evaluation.top_1,
                  count_of(evaluation.examples, "picture"), 100 * low, 100 * high);
  if (run.best && run.best->is_kept && run.best->step != evaluation.step) {
    text += fmt::format(" That is at step {}. Training kept the checkpoint of step {}, which has {:.1f}%.",
                        evaluation.step, run.best->step, 100 * run.best->top_1);
  }
  return {text, Paragraph::kHeadline};
}

Section class_accuracy_section(const RunRecord& run) {
  constexpr int64_t kWeakest = 15, kStrongest = 5;
  const EvaluationRecord& evaluation = run.main_evaluation();
  std::vector<int64_t> labels = classes_with_examples(evaluation);
  std::ranges::stable_sort(labels, {}, [&](int64_t label) { return accuracy_of(evaluation, label); });
  BarChart chart{.title = "The percent of each class's pictures that were classified correctly, weakest first"};
  if (std::ssize(labels) > kWeakest + kStrongest) {
    chart.title = fmt::format("The {} weakest and {} strongest of {} classes", kWeakest, kStrongest, labels.size());
    labels.erase(labels.begin() + kWeakest, labels.end() - kStrongest);
  }
  for (const int64_t label : labels) {
    const double percent = 100 * accuracy_of(evaluation, label);
    chart.groups.push_back({fmt::format("{} ({} of {})", class_title(run.class_names, label),
                                        evaluation.class_correct[label], evaluation.class_examples[label]),
                            {{percent, fmt::format("{:.0f}%", percent)}}});
  }
  return {"Accuracy by class", {chart}};
}

Section confusion_section(const RunRecord& run) {
  constexpr size_t kMostListed = 15;
  const EvaluationRecord& evaluation = run.main_evaluation();
  if (evaluation.confusions.empty()) return {};
  const std::vector<int64_t> labels = classes_for_matrix(evaluation);
  std::string note =
      "Each row is a true class. Its cells give the percent of its pictures that were taken for each class.";
  if (labels.size() < classes_with_examples(evaluation).size())
    note += fmt::format(" These are the {} classes with the most frequent confusions. Rare confusions may be missing.",
                        labels.size());

  Table table{{"True class", "Taken for", ">Pictures"}};
  for (const auto& [label, predicted, examples] :
       std::span(evaluation.confusions).first(std::min(evaluation.confusions.size(), kMostListed))) {
    table.rows.push_back({class_title(run.class_names, label), class_title(run.class_names, predicted),
                          fmt::format("{} of {}", examples, evaluation.class_examples[label])});
  }
  return {"Confusions",
          {Paragraph{note}, confusion_matrix(run, labels), Paragraph{"The most frequent", Paragraph::kHeading}, table}};
}

Section mistakes_section(const RunRecord& run) {
  Gallery gallery;
  for (const auto& [path, label, predicted, probability, thumbnail] : run.mistakes) {
    std::string jpeg;
    if (!absl::Base64Unescape(thumbnail, &jpeg)) continue;
    const std::string verdict = fmt::format("{}, taken for {} at {:.0f}%", class_title(run.class_names, label),
                                            class_title(run.class_names, predicted), 100 * probability);
    gallery.rows.push_back({{verdict, path}, {{path, jpeg}}});
  }
  if (gallery.rows.empty()) return {};
  return {"The most confident mistakes", {Paragraph{"Check these pictures: their labels may be wrong."}, gallery}};
}

}  // namespace cnnbench
