#include <cmath>

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include "report/page/charts.h"

namespace cnnbench {
namespace {

constexpr std::string_view kStyle =
#include "page.css.inc"
    ;

std::string html_of(const Paragraph& paragraph) {
  // Indexed by tone.
  constexpr std::pair<const char*, const char*> kElements[] = {
      {"p", "plain"},   {"p", "headline"}, {"p", "headline good"}, {"p", "headline bad"}, {"p", "headline open"},
      {"p", "warning"}, {"p", "fault"},    {"h3", "heading"},      {"pre", "command"},    {"summary", "fold"}};
  const auto [element, style] = kElements[paragraph.tone];
  return fmt::format("<{0} class=\"{1}\">{2}</{0}>", element, style, escape_html(paragraph.text));
}

const char* style_of_outcome(const std::string& word) {
  return word == "faster" || word == "pass" ? "good" : word == "slower" || word == "FAIL" ? "bad" : "open";
}

std::string html_of(const Table& table) {
  const std::optional<BarPainter> painter = table.bars ? std::optional<BarPainter>(*table.bars) : std::nullopt;
  const auto bar_cell = [](const std::string& svg) { return fmt::format(R"(<td class="bars">{}</td>)", svg); };
  const auto style_of = [&](size_t column) { return table.has_numbers(column) ? " class=\"number\"" : ""; };
  // On a phone, a row of a wide table becomes a few lines of labelled cells.
  const bool is_wide = table.titles.size() > 4 || painter;
  std::string html = fmt::format(R"(<div class="table{}"><table><thead><tr>)", is_wide ? " wide" : "");
  for (size_t i = 0; i < table.titles.size(); ++i)
    html +=
        fmt::format("<th{}>{}</th>{}", style_of(i), escape_html(table.title(i)), painter && i == 0 ? "<th></th>" : "");
  html += "</tr></thead><tbody>";
  for (size_t number = 0; number < table.rows.size(); ++number) {
    html += "\n<tr>";
    for (size_t i = 0; i < table.rows[number].size(); ++i) {
      std::string text = escape_html(table.rows[number][i]);
      if (table.titles[i].starts_with('!')) text = fmt::format(R"(<b class="{}">{}</b>)", style_of_outcome(text), text);
      html += fmt::format("<td{}{}>{}</td>", style_of(i),
                          is_wide ? fmt::format(R"( data-title="{}")", escape_html(table.title(i))) : "", text);
      if (painter && i == 0) html += bar_cell(number < table.bars->groups.size() ? painter->bars(number, false) : "");
    }
    html += "</tr>";
  }
  if (!painter) return html + "</tbody></table></div>";
  return painter->figure_of(
      fmt::format("{}</tbody><tfoot><tr><td></td>{}</tr></tfoot></table></div>", html, bar_cell(painter->axis())));
}

std::string html_of(const Gallery& gallery) {
  std::string html = R"(<div class="gallery">)";
  for (const auto& [lines, pictures] : gallery.rows) {
    html += "\n<figure><figcaption>";
    for (const std::string& line : lines) html += fmt::format("<span>{}</span>", escape_html(line));
    html += "</figcaption>";
    for (const auto& [hint, jpeg] : pictures) {
      html += fmt::format(R"(<img alt="{0}" title="{0}" src="data:image/jpeg;base64,{1}">)", escape_html(hint),
                          absl::Base64Escape(jpeg));
    }
    html += "</figure>";
  }
  return html + "</div>";
}

std::string html_of(const HeatMap& map) {
  std::string html = R"(<table class="heat"><tr><td></td>)";
  for (size_t column = 1; column <= map.rows.size(); ++column) html += fmt::format("<th>{}</th>", column);
  for (size_t row = 0; row < map.rows.size(); ++row) {
    html += fmt::format("</tr>\n<tr><th>{}. {}</th>", row + 1, escape_html(map.rows[row].name));
    for (size_t column = 0; const auto& [share, hint] : map.rows[row].cells) {
      // The root keeps rare confusions visible.
      html += fmt::format(R"(<td class="{}" style="--shade:{:.0f}%" title="{}">{}</td>)",
                          column++ == row ? "same" : "other", 60 * std::sqrt(share), escape_html(hint),
                          share == 0      ? ""
                          : share < 0.005 ? "&lt;1"
                                          : fmt::format("{:.0f}", 100 * share));
    }
  }
  return html + "</tr></table>";
}

using cnnbench::html_of;

std::string html_of(const Block& block) {
  return std::visit([](const auto& content) { return html_of(content); }, block);
}

std::string html_of(const std::vector<Block>& blocks) {
  std::string html;
  bool is_in_fold = false;
  for (size_t i = 0; i < blocks.size(); ++i) {
    const auto* paragraph = std::get_if<Paragraph>(&blocks[i]);
    if (paragraph != nullptr && (paragraph->tone == Paragraph::kHeading || paragraph->tone == Paragraph::kFold)) {
      if (is_in_fold) html += "</details>";
      is_in_fold = paragraph->tone == Paragraph::kFold;
      if (is_in_fold) html += "<details>";
    }
    const bool is_chart = std::holds_alternative<BarChart>(blocks[i]) || std::holds_alternative<Plot>(blocks[i]);
    if (is_chart && i + 1 < blocks.size() &&
        (std::holds_alternative<Table>(blocks[i + 1]) || std::holds_alternative<Plot>(blocks[i + 1]))) {
      html += fmt::format("<div class=\"beside\">{}\n{}</div>\n", html_of(blocks[i]), html_of(blocks[i + 1]));
      ++i;
    } else {
      html += html_of(blocks[i]) + "\n";
    }
  }
  return is_in_fold ? html + "</details>" : html;
}

}  // namespace

std::string to_html(const Document& document) {
  std::string links, body;
  for (int number = 0; const auto& [title, blocks, is_folded] : document.sections) {
    if (blocks.empty()) continue;
    links += fmt::format(R"(<a href="#s{}">{}</a> )", ++number, escape_html(title));
    const std::string content = html_of(blocks);
    body += fmt::format("<section id=\"s{}\"><h2>{}</h2>\n{}</section>\n", number, escape_html(title),
                        is_folded ? "<details><summary>Show</summary>\n" + content + "</details>" : content);
  }
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<title>{0}</title><style>{1}</style></head>
<body><header><h1>{0}</h1><nav>{2}</nav></header><main>
{3}</main><footer>Written by cnnbench {4}</footer></body></html>
)",
                     escape_html(document.title), kStyle, links, body, CNNBENCH_VERSION);
}

}  // namespace cnnbench
