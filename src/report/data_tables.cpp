#include "report/data_tables.h"

#include <algorithm>

#include "report/compare/headlines.h"
#include "report/compare/latencies.h"
#include "report/figures.h"

namespace cnnbench {
namespace {

using Row = std::vector<std::string>;

Row with_speed_up_titles(Row titles) {
  titles.insert(titles.end(), {">speed_up", ">interval_low", ">interval_high", "outcome", ">repeats", "paired_by",
                               ">repeats_to_settle"});
  return titles;
}

Row with_speed_up(Row row, const SpeedUp& speed_up) {
  const std::optional<Range>& interval = speed_up.interval;
  row.insert(row.end(),
             {plain_number(speed_up.ratio), interval ? plain_number(interval->low) : "",
              interval ? plain_number(interval->high) : "", speed_up.outcome(), std::to_string(speed_up.gain.repeats),
              speed_up.gain.is_paired ? "round" : "", plain_number(speed_up.repeats_to_settle())});
  return row;
}

std::string rate_cell(const Setup& setup) { return setup.runs.empty() ? "" : plain_number(mean_rate(setup)); }

std::string trait_cell(const Setup& setup, const std::string& key) {
  return key == "batch_size" ? batch_text(setup) : setup.trait(key).value_or("");
}

std::string trait_title(const std::string& key) {
  return key == "batch_size" || key == "devices" || key == "image_size" ? ">" + key : key;
}

}  // namespace

DataTable setup_table(Setups setups, Axes axes) {
  Row keys{"model", "batch_size", "devices"}, last_keys;
  const auto is_new = [&](const std::string& key) { return std::ranges::count(keys, key) == 0; };
  std::ranges::copy_if(axes, std::back_inserter(keys), is_new);
  std::ranges::copy_if(Row{"image_size", "precision"}, std::back_inserter(last_keys), is_new);

  Table table{{"name"}};
  std::ranges::transform(keys, std::back_inserter(table.titles), trait_title);
  table.titles.insert(table.titles.end(), {">runs", ">images_per_sec", ">deviation", ">interval_low", ">interval_high",
                                           ">fraction_of_peak", "bottleneck", ">peak_bytes", "failure"});
  const size_t before_latency = table.titles.size();
  for (const Percentile& percentile : kPercentiles) table.titles.push_back(fmt::format(">latency_{}", percentile.key));
  std::ranges::transform(last_keys, std::back_inserter(table.titles), trait_title);

  for (const Setup& setup : setups) {
    Row& row = table.rows.emplace_back(1, setup.name);
    for (const std::string& key : keys) row.push_back(trait_cell(setup, key));
    row.push_back(std::to_string(setup.runs.size()));
    if (!setup.runs.empty()) {
      const std::optional<Range> interval = interval_of_mean(setup.rates());
      const RunRecord& run = typical_run(setup);
      row.insert(
          row.end(),
          {rate_cell(setup), interval ? plain_number(deviation_of(setup.rates())) : "",
           interval ? plain_number(std::max(interval->low, 0.0)) : "", interval ? plain_number(interval->high) : "",
           plain_number(run.efficiency.fraction_of_peak), run.efficiency.bottleneck, std::to_string(run.peak_bytes)});
    }
    row.resize(before_latency);
    row.back() = setup.failure;
    for (const Percentile& percentile : kPercentiles) row.push_back(plain_number(typical_latency(setup, percentile)));
    for (const std::string& key : last_keys) row.push_back(trait_cell(setup, key));
  }
  return {"setups", std::move(table)};
}

DataTable pair_table(Pairs pairs) {
  Table table{with_speed_up_titles({"name", "baseline", "other", ">baseline_images_per_sec", ">other_images_per_sec"})};
  const size_t before_traits = table.titles.size();
  const Row keys{"model", "batch_size", "image_size", "precision"};
  std::ranges::transform(keys, std::back_inserter(table.titles), trait_title);
  for (const Pair& pair : pairs) {
    Row row{pair.name, pair.a_name, pair.b_name, rate_cell(*pair.a), rate_cell(*pair.b)};
    if (pair.speed_up) row = with_speed_up(row, *pair.speed_up);
    row.resize(before_traits);
    for (const std::string& key : keys) row.push_back(trait_cell(*pair.b, key));
    table.rows.push_back(std::move(row));
  }
  return {"comparisons", std::move(table)};
}

DataTable headline_table(Pairs pairs) {
  Table table{with_speed_up_titles({"baseline", "other", "mode", ">setups"})};
  for (const Headline& headline : headlines_of(pairs)) {
    const Pair& first = *headline.pairs[0];
    table.rows.push_back(with_speed_up(
        {first.a_name, first.b_name, first.b->mode(), std::to_string(headline.pairs.size())}, headline.speed_up));
  }
  return {"headlines", std::move(table)};
}

}  // namespace cnnbench
