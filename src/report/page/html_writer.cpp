#include <cmath>

#include <absl/strings/escaping.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

#include "base/error.h"
#include "base/file.h"
#include "report/page/charts.h"

namespace cnnbench {
namespace {

constexpr std::string_view kStyle =
#include "page.css.inc"
    ;

std::string html_of(const Paragraph& paragraph) {
  // Indexed by tone.
  constexpr std::pair<const char*, const char*> kElements[] = {{"p", "plain"},    {"p", "headline"},  {"p", "warning"},
                                                               {"h3", "heading"}, {"pre", "command"}, {"p", "fault"}};
  const auto [element, style] = kElements[paragraph.tone];
  return fmt::format("<{0} class=\"{1}\">{2}</{0}>", element, style, escape_html(paragraph.text));
}

std::string html_of(const Table& table) {
  const auto style_of = [&](size_t column) { return table.titles[column].starts_with('>') ? " class=\"number\"" : ""; };
  const auto title_of = [&](size_t column) { return escape_html(absl::StripPrefix(table.titles[column], ">")); };
  // On a phone, a row of a wide table becomes a few lines of labelled cells.
  const bool is_wide = table.titles.size() > 4;
  std::string html = fmt::format(R"(<div class="table{}"><table><thead><tr>)", is_wide ? " wide" : "");
  for (size_t i = 0; i < table.titles.size(); ++i) html += fmt::format("<th{}>{}</th>", style_of(i), title_of(i));
  html += "</tr></thead><tbody>";
  for (const auto& row : table.rows) {
    html += "\n<tr>";
    for (size_t i = 0; i < row.size(); ++i) {
      html += fmt::format("<td{}{}>{}</td>", style_of(i),
                          is_wide ? fmt::format(R"( data-title="{}")", title_of(i)) : "", escape_html(row[i]));
    }
    html += "</tr>";
  }
  return html + "</tbody></table></div>";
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

}  // namespace

std::string to_html(const Document& document) {
  std::string links, body;
  for (int number = 0; const auto& [title, blocks, is_folded] : document.sections) {
    if (blocks.empty()) continue;
    links += fmt::format(R"(<a href="#s{}">{}</a> )", ++number, escape_html(title));
    body += fmt::format("<section id=\"s{}\"><h2>{}</h2>\n", number, escape_html(title));
    if (is_folded) body += "<details><summary>Show</summary>\n";
    for (size_t i = 0; i < blocks.size(); ++i) {
      const bool is_chart = std::holds_alternative<BarChart>(blocks[i]) || std::holds_alternative<Plot>(blocks[i]);
      if (is_chart && i + 1 < blocks.size() &&
          (std::holds_alternative<Table>(blocks[i + 1]) || std::holds_alternative<Plot>(blocks[i + 1]))) {
        body += fmt::format("<div class=\"beside\">{}\n{}</div>\n", html_of(blocks[i]), html_of(blocks[i + 1]));
        ++i;
      } else {
        body += html_of(blocks[i]) + "\n";
      }
    }
    body += is_folded ? "</details></section>\n" : "</section>\n";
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

void write_page(const std::filesystem::path& path, const Document& document) {
  if (std::filesystem::is_regular_file(path) && path.extension() != ".html") {
    const std::string start = InputFile(path).read_start(1);
    if (!start.empty() && start != "<")
      throw UserError("{} exists and is no page. Name another file, such as report.html.", path.string());
  }
  write_file(path, to_html(document));
}

}  // namespace cnnbench
