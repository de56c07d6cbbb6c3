#include "report/page/report.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include "base/file.h"
#include "base/text.h"
#include "report/page/charts.h"
#include "results/json.h"

namespace cnnbench {
namespace {

Json json_of(const Table& table) {
  Json objects = Json::array();
  for (const std::vector<std::string>& row : table.rows) {
    Json& object = objects.emplace_back();
    for (size_t i = 0; i < row.size(); ++i) {
      const Json number = table.has_numbers(i) ? Json::parse(row[i], nullptr, false) : Json();
      object[table.title(i)] = number.is_number() ? number : row[i].empty() ? Json() : Json(row[i]);
    }
  }
  return objects;
}

// XML must be UTF-8, and has no way to write control characters and the last two code points of a plane.
std::string xml_text(const std::string& text) {
  const std::string valid = Json::parse(pretty_text(printable(text)));
  return escape_html(absl::StrReplaceAll(valid, {{"\uFFFE", "\uFFFD"}, {"\uFFFF", "\uFFFD"}}));
}

}  // namespace

const char* word_for(Status status) {
  return status == Status::kPass ? "pass" : status == Status::kFail ? "fail" : "not judged";
}

Status Report::status() const {
  return !failures().empty() ? Status::kFail : is_judged ? Status::kPass : Status::kNotJudged;
}

std::vector<std::string> Report::failures() const {
  std::vector<std::string> messages;
  for (const TestCase& one : cases) {
    if (one.status == Status::kFail) messages.push_back(one.message);
  }
  return messages;
}

std::string plain_number(std::optional<double> value) {
  return value && std::isfinite(*value) ? fmt::format("{:.6g}", *value) : "";
}

std::string to_json(const Report& report) {
  Json json{{"schema", 1}, {"command", report.command}, {"verdict", word_for(report.status())}};
  json["failures"] = report.failures();
  json.update(JsonWriter::write(report.facts));
  for (const auto& [key, table] : report.tables) json[key] = json_of(table);
  json["cases"] = vector_of(report.cases, [](const TestCase& one) {
    return Json{{"group", one.group}, {"name", one.name}, {"status", word_for(one.status)}, {"message", one.message}};
  });
  return pretty_text(json);
}

std::string to_junit(const Report& report) {
  std::string cases;
  for (const auto& [group, name, status, message] : report.cases) {
    const std::string text = xml_text(message);
    cases += fmt::format(R"(  <testcase classname="{}" name="{}" time="0">{}</testcase>)"
                         "\n",
                         xml_text(group), xml_text(name),
                         status == Status::kPass   ? fmt::format("<system-out>{}</system-out>", text)
                         : status == Status::kFail ? fmt::format(R"(<failure message="{0}">{0}</failure>)", text)
                                                   : fmt::format(R"(<skipped message="{}"/>)", text));
  }
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
 <testsuite name="cnnbench {}" tests="{}" failures="{}" errors="0" skipped="{}" time="0">
{} </testsuite>
</testsuites>
)",
                     report.command, report.cases.size(), report.failures().size(),
                     std::ranges::count(report.cases, Status::kNotJudged, &TestCase::status), cases);
}

void write_report(const std::filesystem::path& path, const Report& report) {
  const std::string suffix = absl::AsciiStrToLower(path.extension().native());
  const std::string text = suffix == ".md"     ? to_markdown(report.summary)
                           : suffix == ".csv"  ? to_csv(report.tables.at(0).table)
                           : suffix == ".json" ? to_json(report)
                                               : to_html(report.page);
  if (std::filesystem::is_regular_file(path) && suffix != ".html") {
    // A record starts with its schema too, so a verdict is known by the key after that.
    const size_t telling_bytes = suffix == ".json" ? text.find("command") + 4 : 10;
    const std::string start = InputFile(path).read_start(telling_bytes);
    if (!text.starts_with(start) && !start.starts_with('<'))
      throw UserError("{} exists, and is not an earlier report of this kind. Name another file.", path.string());
  }
  write_file(path, text);
}

}  // namespace cnnbench
