#pragma once

// A Document holds the content of a report, independent of the output format. All strings are plain text, which each
// writer escapes.

#include <string>
#include <variant>
#include <vector>

#include "results/statistics.h"

namespace cnnbench {

struct Paragraph {
  enum Tone {
    kPlain,
    kHeadline,
    kGoodNews,  // This and the next two are headlines with a colour.
    kBadNews,
    kOpenNews,
    kWarning,
    kFault,
    kHeading,
    kCommand,
    kFold,  // A page hides what follows behind this text, up to the next heading.
  };

  std::string text;
  Tone tone = kPlain;
};

// Colours are numbered from 0 to kColours - 1. Three have a meaning where a chart shows outcomes.
inline constexpr int kColours = 7, kGoodColour = 2, kBadColour = 5, kGrey = kColours;

struct BarChart {
  struct Bar {
    double value;
    std::string text;
    std::optional<Range> error;
    int colour = 0;
  };
  struct Group {
    std::string label;
    std::vector<Bar> bars;
  };
  struct Key {
    std::string name;
    int colour;
  };

  std::string title;
  std::vector<Key> legend;
  std::vector<Group> groups;
  std::optional<double> mark;  // A line across the bars.
};

struct Table {
  // A leading '>' marks a column of numbers, and '!' one of outcomes, such as "faster" or "FAIL". Neither is shown.
  std::vector<std::string> titles;
  std::vector<std::vector<std::string>> rows;
  std::optional<BarChart> bars;  // A page draws group n in row n, without its label and texts.

  std::string title(size_t column) const { return titles[column].substr(titles[column].find_first_of(">!") == 0); }
  bool has_numbers(size_t column) const { return titles[column].starts_with('>'); }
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
    enum Style { kLine, kMarkedLine, kDots, kGuide, kLimit };

    std::string name;
    Style style;
    std::vector<Point> points;
    std::optional<int> colour;  // By default, each series takes the next.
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
// These two leave out the charts.
std::string to_text(const Document& document);
std::string to_markdown(const Document& document);
// Text that a spreadsheet would take for a formula gets an apostrophe in front.
std::string to_csv(const Table& table);

}  // namespace cnnbench
