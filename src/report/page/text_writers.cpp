#include <algorithm>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/ranges.h>

#include "base/lists.h"
#include "base/text.h"
#include "report/page/document.h"

namespace cnnbench {
namespace {

std::string markdown_text(const std::string& text) {
  return absl::StrReplaceAll(
      printable(text),
      {{"\\", "\\\\"}, {"|", "\\|"}, {"<", "&lt;"}, {"&", "&amp;"}, {"*", "\\*"}, {"`", "\\`"}, {"[", "\\["}});
}

std::vector<std::string> shown_titles(const Table& table) {
  return vector_of(std::views::iota(size_t{0}, table.titles.size()), [&](size_t i) { return table.title(i); });
}

// Text has nothing to fold.
const Paragraph* shown_paragraph(const Block& block) {
  const auto* paragraph = std::get_if<Paragraph>(&block);
  return paragraph != nullptr && paragraph->tone != Paragraph::kFold ? paragraph : nullptr;
}

std::string aligned(const Table& table) {
  std::vector<std::vector<std::string>> rows = table.rows;
  rows.insert(rows.begin(), shown_titles(table));
  std::vector<size_t> widths(table.titles.size());
  const auto width_of = [](const std::string& text) {
    return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
  };
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max<size_t>(widths[i], width_of(row[i]));
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string gap(widths[i] - width_of(row[i]), ' ');
      line += "  " + (table.has_numbers(i) ? gap + printable(row[i]) : printable(row[i]) + gap);
    }
    text += fmt::format("{}\n", absl::StripTrailingAsciiWhitespace(line));
  }
  return text;
}

std::string markdown_table(const Table& table) {
  const auto line = [](const std::vector<std::string>& cells) {
    return fmt::format("| {} |\n", fmt::join(vector_of(cells, markdown_text), " | "));
  };
  const auto rule_of = [](const std::string& title) -> std::string { return title.starts_with('>') ? "---:" : "---"; };
  std::string text = line(shown_titles(table)) + line(vector_of(table.titles, rule_of));
  for (const auto& row : table.rows) text += line(row);
  return text;
}

}  // namespace

std::string to_text(const Document& document) {
  std::string text;
  for (const auto& [title, blocks, is_folded] : document.sections) {
    if (!blocks.empty() && !text.empty())
      text += fmt::format("\n{}\n{}\n", printable(title), std::string(title.size(), '-'));
    for (bool has_table = false; const Block& block : blocks) {
      if (const auto* table = std::get_if<Table>(&block))
        text += (std::exchange(has_table, true) ? "\n" : "") + aligned(*table);
      if (const Paragraph* paragraph = shown_paragraph(block)) {
        const char* lead = paragraph->tone == Paragraph::kWarning                             ? "Warning: "
                           : paragraph->tone == Paragraph::kFault                             ? "FAULT: "
                           : paragraph->tone == Paragraph::kHeading && !text.ends_with("-\n") ? "\n"
                                                                                              : "";
        text += lead + printable(paragraph->text) + "\n";
      }
    }
  }
  return text;
}

std::string to_markdown(const Document& document) {
  std::string text = fmt::format("# {}\n", markdown_text(document.title));
  for (const auto& [title, blocks, is_folded] : document.sections) {
    if (!blocks.empty()) text += fmt::format("\n## {}\n", markdown_text(title));
    for (const Block& block : blocks) {
      if (const auto* table = std::get_if<Table>(&block)) text += "\n" + markdown_table(*table);
      if (const Paragraph* paragraph = shown_paragraph(block)) {
        const char* lead = paragraph->tone == Paragraph::kWarning   ? "**Warning:** "
                           : paragraph->tone == Paragraph::kFault   ? "**Fault:** "
                           : paragraph->tone == Paragraph::kHeading ? "### "
                                                                    : "";
        text += fmt::format("\n{}{}\n", lead, markdown_text(paragraph->text));
      }
    }
  }
  return text;
}

std::string to_csv(const Table& table) {
  std::string text;
  const auto add_row = [&](const std::vector<std::string>& row, bool is_titles) {
    for (size_t i = 0; i < row.size(); ++i)
      text += csv_cell(row[i], !is_titles && table.has_numbers(i)) + (i + 1 < row.size() ? "," : "\n");
  };
  add_row(shown_titles(table), true);
  for (const auto& row : table.rows) add_row(row, false);
  return text;
}

}  // namespace cnnbench
