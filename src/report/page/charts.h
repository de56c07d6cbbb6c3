#pragma once

// Draws charts as inline SVG for page.css. Positions are in percent and sizes in pixels, so that text keeps its size at
// any width.

#include "report/page/document.h"

namespace cnnbench {

std::string escape_html(std::string_view text);

std::string html_of(const BarChart& chart);
std::string html_of(const PieCharts& charts);
std::string html_of(const Plot& plot);

}  // namespace cnnbench
