#include "report/page/charts.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

namespace cnnbench {
namespace {

constexpr size_t kColours = 7;  // page.css has these as c0 to c6, and grey as c7.

std::string legend_entry(std::string_view classes, std::string_view mark, std::string_view name) {
  return fmt::format(R"(<li><svg class="{}" width="24" height="12" aria-hidden="true">{}</svg>{}</li>)", classes, mark,
                     escape_html(name));
}

std::string swatch(size_t colour, std::string_view name) {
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
  Scale(const Plot::Axis& axis, Range values) : base_(axis.log_base) {
    double low = flat(values.low), high = flat(values.high);
    if (base_ == 0 && low > 0 && low < high / 2) low = 0;
    if (high - low <= 1e-9 * std::abs(high)) high += 1, low -= base_ == 0 && low >= 1 ? 1 : 0;
    const double rough = (high - low) / 5, power = std::pow(10, std::floor(std::log10(rough)));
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

std::string html_of(const BarChart& chart) {
  double largest = chart.mark.value_or(0);
  for (const BarChart::Group& group : chart.groups) {
    for (const BarChart::Bar& bar : group.bars)
      largest = std::max(largest, bar.error ? std::min(bar.error->high, 2 * bar.value) : bar.value);
  }
  const auto percent = [&](double value) { return largest > 0 ? std::clamp(100 * value / largest, 0.0, 100.0) : 0; };
  std::string body, legend;
  for (const auto& [label, bars] : chart.groups) {
    body += fmt::format(R"(<div class="bars"><span>{}</span>)", escape_html(label));
    for (const auto& [value, text, error, series] : bars) {
      body += fmt::format(
          R"(<svg class="c{}" height="16" role="img" aria-label="{}"><rect width="{:.2f}%" y="1" height="14"/>)",
          series % kColours, escape_html(text), percent(value));
      if (chart.mark)
        body +=
            fmt::format(R"(<line class="mark" x1="{0:.2f}%" x2="{0:.2f}%" y1="-3" y2="19"/>)", percent(*chart.mark));
      if (error) {
        body += fmt::format(R"(<g class="error"><line x1="{0:.2f}%" x2="{1:.2f}%" y1="8" y2="8"/>)"
                            R"(<line x1="{0:.2f}%" x2="{0:.2f}%" y1="4" y2="12"/>)"
                            R"(<line x1="{1:.2f}%" x2="{1:.2f}%" y1="4" y2="12"/></g>)",
                            percent(error->low), percent(error->high));
      }
      body += fmt::format(R"(<text x="{:.2f}%" dx="6" y="12">{}</text></svg>)",
                          percent(std::max(error ? error->high : value, chart.mark.value_or(0))), escape_html(text));
    }
    body += "</div>";
  }
  for (size_t i = 0; i < chart.series.size(); ++i) legend += swatch(i % kColours, chart.series[i]);
  return figure(chart.title, legend_of(legend) + body);
}

std::string html_of(const PieCharts& charts) {
  std::string html;
  for (const auto& [title, values] : charts.pies) {
    const double total = std::reduce(values.begin(), values.end());
    std::string slices, legend;
    double done = 0;
    for (size_t i = 0; i < std::min(values.size(), kColours + 1) && total > 0; ++i) {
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
  for (size_t index = 0; const auto& [name, style, points] : plot.series) {
    const bool has_line = style != Plot::Series::kDots;
    const bool has_dots = style == Plot::Series::kDots || style == Plot::Series::kMarkedLine || points.size() == 1;
    const std::string classes =
        style == Plot::Series::kGuide ? "guide" : fmt::format("c{} d{}", index % kColours, index % 4);
    index += style == Plot::Series::kGuide ? 0 : 1;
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
