#pragma once

// A Report holds all that a command found, for people and for programs.

#include <filesystem>

#include "report/page/document.h"
#include "results/record.h"

namespace cnnbench {

enum class Status { kPass, kFail, kNotJudged };
const char* word_for(Status status);

// One thing that a command judged, such as a device or a speed-up.
struct TestCase {
  std::string group;
  std::string name;
  Status status;
  std::string message;
};

// Its titles are keys, and its numbers are plain. An empty cell is not known.
struct DataTable {
  std::string key;
  Table table;
};

struct Report {
  std::string command;
  Document page;
  Document summary;               // The parts that suit a terminal or Markdown.
  std::vector<DataTable> tables;  // The first is the CSV file.
  std::vector<TestCase> cases;
  bool is_judged = true;  // If false, it cannot pass, because what matters most could not be judged.
  Settings facts;         // More keys for the JSON verdict.

  Status status() const;
  // Returns the message of each case that failed.
  std::vector<std::string> failures() const;
};

// Formats a cell of a DataTable.
std::string plain_number(std::optional<double> value);

// docs/formats.md describes both.
std::string to_json(const Report& report);
std::string to_junit(const Report& report);

// The suffixes .md, .csv and .json choose those formats, and any other gives a page. It refuses to replace a file that
// is not an earlier report, because the user may have named a record by mistake.
void write_report(const std::filesystem::path& path, const Report& report);

}  // namespace cnnbench
