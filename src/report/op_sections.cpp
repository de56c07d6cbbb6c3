#include <algorithm>
#include <numeric>
#include <set>

#include "base/lists.h"
#include "report/figures.h"
#include "report/sections.h"

namespace cnnbench {
namespace {

constexpr size_t kMostDetailed = 6;  // Limits the set-ups or pairs shown in detail. More would be hard to read.
constexpr size_t kMostRows = 20;
constexpr size_t kMostLayers = 10;

double total_of(const std::vector<OpTime>& ops) {
  return std::accumulate(ops.begin(), ops.end(), 0.0, [](double sum, const OpTime& op) { return sum + op.seconds; });
}

// Merges the rows past the limit into one.
void fold_tail(std::vector<OpRow>& rows, size_t limit) {
  if (rows.size() <= limit + 1) return;
  OpRow rest{fmt::format("{} others", rows.size() - limit)};
  for (const OpRow& row : std::span(rows).subspan(limit)) {
    if (row.a) rest.a = rest.a.value_or(0) + *row.a;
    if (row.b) rest.b = rest.b.value_or(0) + *row.b;
  }
  rows.resize(limit);
  rows.push_back(rest);
}

std::string time_text(const std::optional<double>& seconds) { return seconds ? milliseconds_text(*seconds) : "-"; }

PieCharts pies_of(const std::vector<OpRow>& rows, const std::vector<std::string>& titles) {
  PieCharts charts{vector_of(rows, &OpRow::name)};
  for (const std::string& title : titles) {
    PieCharts::Pie& pie = charts.pies.emplace_back(PieCharts::Pie{title});
    for (const OpRow& row : rows) pie.values.push_back((charts.pies.size() == 1 ? row.a : row.b).value_or(0));
  }
  return charts;
}

Table paired_table(const Pair& pair, std::vector<OpRow> rows, const std::string& what, size_t limit) {
  fold_tail(rows, limit);
  BarChart chart{"Milliseconds in a step, by " + what, {{pair.a_name, 0}, {pair.b_name, 1}}};
  for (const auto& [name, a, b, unused] : rows)
    chart.groups.push_back({name, {{1e3 * a.value_or(0), time_text(a)}, {1e3 * b.value_or(0), time_text(b), {}, 1}}});
  rows.push_back({"all ops", total_of(pair.a->ops), total_of(pair.b->ops), pair.speed_up && pair.speed_up->is_real()});
  Table table{
      {"By " + what, ">" + pair.a_name + ", ms", ">" + pair.b_name + ", ms", ">Speed-up"}, {}, std::move(chart)};
  for (const auto& [name, a, b, is_confirmed] : rows)
    table.rows.push_back(
        {name, time_text(a), time_text(b), is_confirmed ? ratio_text(a.value_or(0) / b.value_or(1)) : "-"});
  return table;
}

void add_unmatched(const std::vector<OpRow>& rows, const Pair& pair, std::vector<Block>& blocks) {
  for (const auto& [name, side] : {std::pair(pair.a_name, &OpRow::a), std::pair(pair.b_name, &OpRow::b)}) {
    std::vector<OpRow> own = rows;
    std::erase_if(own, [&](const OpRow& row) { return !(row.*side) || (row.a && row.b); });
    fold_tail(own, kMostRows);
    Table table{{"Unmatched: only in " + name, ">ms"}};
    for (const OpRow& row : own) table.rows.push_back({row.name, time_text(row.*side)});
    if (!own.empty()) blocks.emplace_back(std::move(table));
  }
}

// One table shows, and the other views of the same times are folded away.
void add_pair(const Pair& pair, std::vector<Block>& blocks) {
  const Setup &a = *pair.a, &b = *pair.b;
  const bool share_names = (a.framework == Framework::kPyTorch) == (b.framework == Framework::kPyTorch);
  const std::vector<OpRow> types = compare_ops(pair, OpKey::kType);
  const std::vector<OpRow> classes =
      a.framework == b.framework ? std::vector<OpRow>() : compare_ops(pair, OpKey::kClass);
  if (a.runs.empty() && b.runs.empty()) {
    blocks.emplace_back(
        Paragraph{fmt::format("{} has {} ops, and {} has {}.", pair.a_name, a.ops.size(), pair.b_name, b.ops.size())});
  }
  const Paragraph fold{"Other views of these times", Paragraph::kFold};
  if (a.framework != b.framework) {
    blocks.insert(blocks.end(), {Paragraph{"Each framework has its own ops, so this table groups them by class."},
                                 paired_table(pair, classes, "class of op", kMostRows), fold});
  }
  if (share_names) blocks.emplace_back(paired_table(pair, types, "op type", kMostRows));
  if (a.framework == b.framework) blocks.emplace_back(fold);
  blocks.emplace_back(pies_of(share_names ? types : classes, {pair.a_name, pair.b_name}));
  add_unmatched(types, pair, blocks);
  if (a.framework == Framework::kCnnbench && b.framework == Framework::kCnnbench &&
      a.trait("model") == b.trait("model")) {
    blocks.insert(blocks.end(),
                  {Paragraph{"Fusion moves work from one op type to another, but it keeps the work in its layer."},
                   paired_table(pair, compare_ops(pair, OpKey::kBlock), "layer", kMostLayers)});
  }
}

void add_single(const Setup& setup, std::vector<Block>& blocks) {
  std::vector<OpRow> rows = pair_ops(setup.ops, {}, OpKey::kType);
  const PieCharts pie = pies_of(rows, {"Shares of the time"});
  fold_tail(rows, kMostRows);
  BarChart chart{"Milliseconds in a step, by op type"};
  for (const OpRow& row : rows) chart.groups.push_back({row.name, {{1e3 * row.a.value_or(0), time_text(row.a)}}});
  rows.push_back({"all ops", total_of(setup.ops)});
  Table table{{"By op type", ">ms", ">Share"}, {}, std::move(chart)};
  for (const OpRow& row : rows)
    table.rows.push_back({row.name, time_text(row.a), percent_text(row.a.value_or(0) / total_of(setup.ops))});
  blocks.insert(blocks.end(), {std::move(table), Paragraph{"The same as a pie chart", Paragraph::kFold}, pie});
}

void add_roofline(const Setup& setup, std::vector<Block>& blocks) {
  const RunRecord& run = typical_run(setup);
  const double peak = run.efficiency.peak_flops.value_or(0),
               bandwidth = run.efficiency.peak_bandwidth.value_or(INFINITY);
  std::vector<OpRecord> ops = run.ops;
  std::erase_if(ops, [](const OpRecord& op) { return op.flops <= 0 || op.bytes <= 0 || op.seconds <= 0; });
  const auto intensity = [](const OpRecord& op) { return 1.0 * op.flops / op.bytes; };
  const auto roof = [&](double at) { return std::min(peak, at * bandwidth); };
  std::ranges::sort(ops, std::greater(),
                    [&](const OpRecord& op) { return op.seconds - op.flops / roof(intensity(op)); });

  Plot plot{setup.name, {"Operations for each byte of the operands", 10}, {"GFLOP/s", 10}};
  Table table{{"Most time lost below the roof", "Op", ">ms", ">GFLOP/s", ">Of the roof"}};
  std::map<std::string, std::vector<Plot::Point>> by_type;
  std::set<double> corners;
  for (const OpRecord& op : ops) {
    const double rate = op.flops / op.seconds;
    by_type[op.op].push_back(
        {intensity(op), rate / 1e9, fmt::format("{}: {} ms, {}", op.layer, milliseconds_text(op.seconds), op.kernel)});
    corners.insert(intensity(op));
    if (table.rows.size() < 8)
      table.rows.push_back({op.layer, op.op, milliseconds_text(op.seconds), fmt::format("{:.0f}", rate / 1e9),
                            percent_text(rate / roof(intensity(op)))});
  }
  if (corners.empty()) return;
  const double ridge = std::isfinite(bandwidth) ? peak / bandwidth : *corners.begin();
  Plot::Series roof_line{std::isfinite(bandwidth)
                             ? fmt::format("Roof: {:.0f} GFLOP/s, {:.0f} GB/s", peak / 1e9, bandwidth / 1e9)
                             : fmt::format("Roof: {:.0f} GFLOP/s (--profile also measures the bandwidth)", peak / 1e9),
                         Plot::Series::kGuide};
  for (const double at : {std::min(*corners.begin(), ridge / 2), ridge, std::max(*corners.rbegin(), 2 * ridge)})
    roof_line.points.push_back({at, roof(at) / 1e9});
  plot.series.push_back(std::move(roof_line));
  for (auto& [type, points] : by_type) plot.series.push_back({type, Plot::Series::kDots, std::move(points)});
  blocks.insert(blocks.end(), {std::move(plot), std::move(table)});
}

Paragraph rest_left_out(size_t count) {
  return {fmt::format("This shows the first {} of {}. To see another, make a report of its own folder in runs/.",
                      kMostDetailed, count)};
}

}  // namespace

Section op_time_section(Setups setups, Pairs pairs) {
  Section section{"Time by op"};
  std::set<const Setup*> shown;
  size_t count = 0;
  for (const Pair& pair : pairs) {
    if (pair.a->ops.empty() || pair.b->ops.empty() || pair.mixes_modes()) continue;
    shown.insert({pair.a, pair.b});
    if (++count > kMostDetailed) continue;
    if (count == 1) {
      section.add(
          Paragraph{"An op has a speed-up here only if it takes at least 2% of the time, and repeated runs "
                    "confirm the difference."});
    }
    if (pairs.size() > 1) section.add(Paragraph{pair.name, Paragraph::kHeading});
    add_pair(pair, section.blocks);
  }
  for (const Setup& setup : setups) {
    if (setup.ops.empty() || shown.contains(&setup) || ++count > kMostDetailed) continue;
    section.add(Paragraph{setup.name, Paragraph::kHeading});
    add_single(setup, section.blocks);
  }
  // These notes go first, where no fold hides them.
  const auto note = [&](const Paragraph& text) { section.blocks.insert(section.blocks.begin(), text); };
  if (count > kMostDetailed) note(rest_left_out(count));
  if (std::ranges::any_of(
          setups, [](const Setup& setup) { return !setup.ops.empty() && setup.framework == Framework::kTensorFlow; }))
    note({"TensorFlow runs several ops at once, so their times may add up to more than the step."});
  return section;
}

Section roofline_section(Setups setups) {
  Section section{"Roofline"};
  size_t count = 0;
  for (const Setup& setup : setups) {
    if (setup.runs.empty() || typical_run(setup).ops.empty() || !(typical_run(setup).efficiency.peak_flops > 0))
      continue;
    if (++count <= kMostDetailed) add_roofline(setup, section.blocks);
  }
  if (count > kMostDetailed) section.add(rest_left_out(count));
  if (!section.blocks.empty()) {
    section.blocks.insert(
        section.blocks.begin(),
        Paragraph{"The roof is the highest rate that the device's arithmetic and memory allow. Each dot is one pass of "
                  "a convolution or a dense layer. Winograd's method or a cache can lift a dot above the roof."});
  }
  return section;
}

}  // namespace cnnbench
