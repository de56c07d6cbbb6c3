#pragma once

// A Document holds the content of a report, independent of the output format. All strings are plain text, which each
// writer escapes.

#include <filesystem>
#include <string>
#include <variant>
#include <vector>

#include "results/statistics.h"

namespace cnnbench {

struct Paragraph {
  enum Tone { kPlain, kHeadline, kWarning, kHeading, kCommand, kFault };

  std::string text;
  Tone tone = kPlain;
};

struct Table {
  std::vector<std::string> titles;  // A leading '>' marks a column of numbers, and is not shown.
  std::vector<std::vector<std::string>> rows;
};

struct BarChart {
  struct Bar {
    double value;
    std::string text;
    std::optional<Range> error;
    int series = 0;
  };
  struct Group {
    std::string label;
    std::vector<Bar> bars;
  };

  std::string title;
  std::vector<std::string> series;  // For the legend, if there are several.
  std::vector<Group> groups;
  std::optional<double> mark;  // A line across the bars.
};

// Pies side by side, with the same slices in the same colours.
struct PieCharts {
  struct Pie {
    std::string title;
    std::vector<double> values;
  };

  std::vector<std::string> slices;  // Those past the seventh are shown as one.
  std::vector<Pie> pies;
};

struct Plot {
  struct Point {
    double x;
    double y;
    std::string hint;
  };
  struct Series {
    enum Style { kLine, kMarkedLine, kDots, kGuide };

    std::string name;
    Style style;
    std::vector<Point> points;
  };
  struct Axis {
    std::string title;
    int log_base = 0;       // 0 means a linear axis.
    bool is_whole = false;  // True if its values are integers.
  };

  std::string title;
  Axis x;
  Axis y;
  std::vector<Series> series;
};

// Rows of thumbnails, each beside a few lines of text.
struct Gallery {
  struct Picture {
    std::string hint;
    std::string jpeg;
  };
  struct Row {
    std::vector<std::string> lines;
    std::vector<Picture> pictures;
  };

  std::vector<Row> rows;
};

// A square of shaded cells. Its columns stand for the same things as its rows, and bear their numbers.
struct HeatMap {
  struct Cell {
    double share = 0;  // From 0 to 1.
    std::string hint;
  };
  struct Row {
    std::string name;
    std::vector<Cell> cells;
  };

  std::vector<Row> rows;
};

using Block = std::variant<Paragraph, Table, BarChart, PieCharts, Plot, Gallery, HeatMap>;

// A table or a plot that follows a chart is shown beside it.
struct Section {
  std::string title;
  std::vector<Block> blocks;  // A section with no blocks is not shown.
  bool is_folded = false;     // The section is collapsed until the reader opens it.

  void add(Block block) { blocks.push_back(std::move(block)); }
};

struct Document {
  std::string title;
  std::vector<Section> sections;
};

// Returns a self-contained page that loads no other file.
std::string to_html(const Document& document);
// Refuses to replace a file that is not a page, because the user may have named a record by mistake.
void write_page(const std::filesystem::path& path, const Document& document);
// These two leave out the charts.
std::string to_text(const Document& document);
std::string to_markdown(const Document& document);
// Text that a spreadsheet would take for a formula gets an apostrophe in front.
std::string to_csv(const Table& table);

}  // namespace cnnbench
