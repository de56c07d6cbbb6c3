#pragma once

// Draws charts as inline SVG for page.css. Positions are in percent and sizes in pixels, so that text keeps its size at
// any width.

#include <algorithm>

#include "report/page/document.h"

namespace cnnbench {

std::string escape_html(std::string_view text);

// Draws the parts of a bar chart to one scale, so that a table can put them in its rows.
class BarPainter {
 public:
  explicit BarPainter(const BarChart& chart);

  std::string bars(size_t group, bool with_texts) const;
  std::string axis() const;
  // Puts the title and the legend above `body`.
  std::string figure_of(std::string_view body) const;

 private:
  double percent(double value) const { return std::clamp(100 * value / ticks_.back(), 0.0, 100.0); }
  std::string whisker(Range error) const;

  const BarChart& chart_;
  std::vector<double> ticks_;
  bool clips_ = false;
};

std::string html_of(const BarChart& chart);
std::string html_of(const PieCharts& charts);
std::string html_of(const Plot& plot);

}  // namespace cnnbench
