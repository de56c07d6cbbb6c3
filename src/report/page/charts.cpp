#include "report/page/charts.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

namespace cnnbench {
namespace {

std::string legend_entry(std::string_view classes, std::string_view mark, std::string_view name) {
  return fmt::format(R"(<li><svg class="{}" width="24" height="12" aria-hidden="true">{}</svg>{}</li>)", classes, mark,
                     escape_html(name));
}

std::string swatch(int colour, std::string_view name) {
  return legend_entry(fmt::format("c{}", colour), R"(<rect x="10" width="12" height="12"/>)", name);
}

std::string legend_of(std::string_view entries) { return fmt::format(R"(<ul class="legend">{}</ul>)", entries); }

std::string figure(std::string_view title, std::string_view body, std::string_view legend_below = "") {
  return fmt::format("<figure><figcaption>{}</figcaption>{}{}</figure>", escape_html(title), body,
                     legend_of(legend_below));
}

// Maps values to percentages of an axis's length. The axis starts and ends at round numbers.
class Scale {
 public:
  Scale(const Plot::Axis& axis, Range values, int most_steps = 5) : base_(axis.log_base) {
    double low = flat(values.low), high = flat(values.high);
    if (base_ == 0 && low > 0 && low < high / 2) low = 0;
    if (high - low <= 1e-9 * std::abs(high)) high += 1, low -= base_ == 0 && low >= 1 ? 1 : 0;
    const double rough = (high - low) / most_steps, power = std::pow(10, std::floor(std::log10(rough)));
    step_ = power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : rough > power ? 2 : 1);
    if (base_ != 0 || axis.is_whole) step_ = std::max(step_, 1.0);
    first_ = std::floor(low / step_ + 1e-9);
    steps_ = std::max(std::ceil(high / step_ - 1e-9) - first_, 1.0);
    if (axis.is_whole) steps_ = std::max(high / step_ - first_, 1.0);
  }

  double percent(double value) const { return 100 * (flat(value) / step_ - first_) / steps_; }
  std::vector<double> ticks() const {
    std::vector<double> ticks;
    for (int i = 0; i <= std::min(steps_, 12.0); ++i)
      ticks.push_back(base_ == 0 ? (first_ + i) * step_ : std::pow(base_, (first_ + i) * step_));
    return ticks;
  }

 private:
  double flat(double value) const { return base_ == 0 ? value : std::log(value) / std::log(base_); }

  int base_;
  double step_;
  double first_;
  double steps_;
};

bool can_show(const Plot& plot, const Plot::Point& point) {
  return std::isfinite(point.x + point.y) && (plot.x.log_base == 0 || point.x > 0) &&
         (plot.y.log_base == 0 || point.y > 0);
}

Range range_of(const Plot& plot, double Plot::Point::* coordinate) {
  Range range{INFINITY, -INFINITY};
  for (const Plot::Series& series : plot.series) {
    for (const Plot::Point& point : series.points) {
      if (can_show(plot, point))
        range = {std::min(range.low, point.*coordinate), std::max(range.high, point.*coordinate)};
    }
  }
  return range.low <= range.high ? range : Range{1, 1};
}

std::string grid_of(const Scale& x, const Scale& y) {
  std::string svg;
  for (const double tick : x.ticks()) {
    svg += fmt::format(R"(<line class="grid" x1="{0:.2f}%" x2="{0:.2f}%" y2="100%"/>)"
                       R"(<text x="{0:.2f}%" y="100%" dy="16" text-anchor="middle">{1:.5g}</text>)",
                       x.percent(tick), tick);
  }
  for (const double tick : y.ticks()) {
    svg += fmt::format(R"(<line class="grid" y1="{0:.2f}%" y2="{0:.2f}%" x2="100%"/>)"
                       R"(<text y="{0:.2f}%" dx="-6" dy="4" text-anchor="end">{1:.5g}</text>)",
                       100 - y.percent(tick), tick);
  }
  return svg;
}

}  // namespace

std::string escape_html(std::string_view text) {
  return absl::StrReplaceAll(text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

// A long whisker must not shrink all bars, so the axis need not reach past twice the bar.
BarPainter::BarPainter(const BarChart& chart) : chart_(chart) {
  double largest = chart.mark.value_or(0), longest = 0;
  bool is_whole = true;
  for (const BarChart::Group& group : chart.groups) {
    for (const auto& [value, text, error, colour] : group.bars) {
      if (!std::isfinite(value)) continue;
      largest = std::max(largest, error ? std::min(error->high, 2 * value) : value);
      if (error) longest = std::max(longest, error->high), clips_ |= error->low < 0;
      is_whole &= value == std::round(value) && !error;
    }
  }
  ticks_ = Scale({.is_whole = is_whole && largest < 5}, {0, is_whole ? std::ceil(largest) : largest}, 4).ticks();
  clips_ |= longest > ticks_.back();
}

std::string BarPainter::whisker(Range error) const {
  const auto end = [&](double value, bool is_clipped, int direction) {
    return is_clipped ? fmt::format(R"(<svg x="{:.2f}%"><path d="M{} 3L0 8L{} 13"/></svg>)", percent(value),
                                    -6 * direction, -6 * direction)
                      : fmt::format(R"(<line x1="{0:.2f}%" x2="{0:.2f}%" y1="4" y2="12"/>)", percent(value));
  };
  return fmt::format(R"(<g class="error"><line x1="{:.2f}%" x2="{:.2f}%" y1="8" y2="8"/>{}{}</g>)", percent(error.low),
                     percent(error.high), end(error.low, error.low < 0, -1),
                     end(error.high, error.high > ticks_.back(), 1));
}

std::string BarPainter::bars(size_t group, bool with_texts) const {
  const auto line = [&](const char* style, double at) {
    return fmt::format(R"(<line class="{0}" x1="{1:.2f}%" x2="{1:.2f}%" y1="-2" y2="18"/>)", style, percent(at));
  };
  std::string html;
  for (const BarChart::Bar& bar : chart_.groups[group].bars) {
    html +=
        fmt::format(R"(<svg class="c{}" height="16" role="img" aria-label="{}">)", bar.colour, escape_html(bar.text));
    for (const double tick : with_texts ? std::span(ticks_).first(1) : ticks_) html += line("grid", tick);
    html += fmt::format(R"(<rect width="{:.2f}%" y="1" height="14"/>)", percent(bar.value));
    if (chart_.mark) html += line("mark", *chart_.mark);
    const Range reach = bar.error.value_or(Range{bar.value, bar.value});
    if (bar.error) html += whisker(reach);
    if (with_texts) {
      html += fmt::format(R"(<text x="{:.2f}%" dx="6" y="12">{}</text>)", percent(reach.high), escape_html(bar.text));
    }
    html += "</svg>";
  }
  return html;
}

std::string BarPainter::axis() const {
  std::string svg = R"(<svg class="axis" height="22" aria-hidden="true"><line x2="100%" y1="1" y2="1"/>)";
  for (const double tick : ticks_) {
    svg += fmt::format(R"(<line x1="{0:.2f}%" x2="{0:.2f}%" y1="1" y2="5"/>)"
                       R"(<text x="{0:.2f}%" y="18" text-anchor="{1}">{2:.8g}</text>)",
                       percent(tick), tick == 0 ? "start" : "middle", tick);
  }
  return svg + "</svg>";
}

std::string BarPainter::figure_of(std::string_view body) const {
  std::string legend;
  for (const auto& [name, colour] : chart_.legend) legend += swatch(colour, name);
  if (clips_)
    legend += legend_entry("error", R"(<path d="M4 6H22M16 1L22 6L16 11"/>)", "the interval goes past the axis");
  return figure(chart_.title, legend_of(legend) + std::string(body));
}

std::string html_of(const BarChart& chart) {
  const BarPainter painter(chart);
  std::string body;
  for (size_t i = 0; i < chart.groups.size(); ++i) {
    body += fmt::format(R"(<div class="bars"><span>{}</span>{}</div>)", escape_html(chart.groups[i].label),
                        painter.bars(i, true));
  }
  return painter.figure_of(fmt::format(R"({}<div class="bars">{}</div>)", body, painter.axis()));
}

std::string html_of(const PieCharts& charts) {
  std::string html;
  for (const auto& [title, values] : charts.pies) {
    const double total = std::reduce(values.begin(), values.end());
    std::string slices, legend;
    double done = 0;
    for (int i = 0; i < std::min<int>(values.size(), kColours + 1) && total > 0; ++i) {
      const double share = i < kColours ? 100 * values[i] / total : 100 - done;
      if (share < 0.05) continue;
      slices += fmt::format(
          R"(<circle class="c{}" r="25" pathLength="100" stroke-dasharray="{:.2f} 100" stroke-dashoffset="{:.2f}"/>)",
          i, std::max(share - 0.3, 0.05), -done);
      legend += swatch(i, fmt::format("{:.1f}% {}", share, i < kColours ? charts.slices[i] : "all others"));
      done += share;
    }
    html += figure(
        title,
        fmt::format(R"(<svg class="pie" viewBox="-50 -50 100 100" role="img" aria-label="Shares of the time">{}</svg>)",
                    slices),
        legend);
  }
  return fmt::format(R"(<div class="pies">{}</div>)", html);
}

std::string html_of(const Plot& plot) {
  const Scale x(plot.x, range_of(plot, &Plot::Point::x)), y(plot.y, range_of(plot, &Plot::Point::y));
  std::string svg = grid_of(x, y), legend;
  for (int index = 0; const auto& [name, style, points, colour] : plot.series) {
    const bool has_line = style != Plot::Series::kDots;
    const bool has_dots = style == Plot::Series::kDots || style == Plot::Series::kMarkedLine || points.size() == 1;
    std::string classes = style == Plot::Series::kGuide ? "guide" : style == Plot::Series::kLimit ? "limit" : "";
    if (classes.empty()) classes = fmt::format("c{} d{}", colour.value_or(index % kColours), index % 4), ++index;
    std::string line, dots;
    for (const Plot::Point& point : points) {
      if (!can_show(plot, point)) continue;
      const double left = x.percent(point.x), top = 100 - y.percent(point.y);
      if (has_line) line += fmt::format("{:.2f},{:.2f} ", left, top);
      if (has_dots)
        dots += fmt::format(R"(<circle cx="{:.2f}%" cy="{:.2f}%" r="4"><title>{}</title></circle>)", left, top,
                            escape_html(point.hint));
    }
    if (has_line)
      line =
          fmt::format(R"(<svg viewBox="0 0 100 100" preserveAspectRatio="none"><polyline points="{}"/></svg>)", line);
    svg += fmt::format(R"(<g class="{}">{}{}</g>)", classes, line, dots);
    legend += legend_entry(classes, has_line ? R"(<polyline points="0,6 22,6"/>)" : R"(<circle cx="16" cy="6" r="4"/>)",
                           name);
  }
  return figure(plot.title,
                fmt::format(R"(<div class="plot"><span>{}</span><svg height="240" role="img" aria-label="{}">{}</svg>)"
                            R"(<span>{}</span></div>)",
                            escape_html(plot.y.title), escape_html(plot.title), svg, escape_html(plot.x.title)),
                legend);
}

}  // namespace cnnbench
