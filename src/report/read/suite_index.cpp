#include "report/read/suite_index.h"

#include "base/file.h"
#include "base/json.h"

namespace cnnbench {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SuiteCell, folder, name, variant, command, takes_largest_batch, failure)

void write_suite_index(const std::filesystem::path& suite, std::span<const SuiteCell> cells) {
  const nlohmann::json index{{"suite_format", 1}, {"cells", std::vector(cells.begin(), cells.end())}};
  write_file(suite / kSuiteIndex, index.dump(1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
}

std::vector<SuiteCell> read_suite_index(const std::filesystem::path& suite) {
  const std::string text = read_file(suite / kSuiteIndex);
  try {
    return parse_json(text).at("cells");
  } catch (const std::exception& error) {
    throw UserError("{} is damaged: {}. Run the suite's command again to mend it.", (suite / kSuiteIndex).string(),
                    error.what());
  }
}

std::string round_of_record(const std::filesystem::path& record) {
  std::error_code error;
  const std::filesystem::path suite =
      weakly_canonical(absolute(record), error).parent_path().parent_path().parent_path();
  return exists(suite / kSuiteIndex, error) ? suite / record.filename() : "";
}

std::filesystem::path record_path(const std::filesystem::path& suite, const SuiteCell& cell, int repeat) {
  return suite / cell.folder / fmt::format("{}.json", repeat);
}

}  // namespace cnnbench
