#pragma once

#include "results/page/document.h"

// Inline SVG for page.css. Places are in percent and sizes in pixels, so that text keeps its size at any width.
namespace cnnbench {

std::string escape_html(std::string_view text);

std::string html_of(const BarChart& chart);
std::string html_of(const PieCharts& charts);
std::string html_of(const Plot& plot);

}  // namespace cnnbench
