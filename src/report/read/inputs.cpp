#include "report/read/inputs.h"

#include <algorithm>
#include <cmath>
#include <set>

#include <re2/re2.h>
#include <zlib.h>

#include "base/error.h"
#include "base/file.h"
#include "base/lists.h"
#include "base/text.h"
#include "report/read/parsers.h"
#include "report/read/suite_index.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

// Decompresses the file if it is gzip. Pipes work too.
std::string content_of(const fs::path& path) {
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) throw UserError("{}", std::strerror(errno));
  std::string content, piece(1 << 16, '\0');
  content.reserve(kMaxReadBytes);  // Pages cost nothing until they are used, and growing would copy.
  for (int count = 0; (count = gzread(file.get(), piece.data(), piece.size())) > 0;) {
    if (std::ssize(content) + count > kMaxReadBytes)
      throw UserError("it holds more than the limit of {}", format_bytes(kMaxReadBytes));
    content.append(piece, 0, count);
  }
  int status = Z_OK;
  gzerror(file.get(), &status);
  if (status != Z_OK) throw UserError("its compressed data is {}", status == Z_BUF_ERROR ? "cut off" : "damaged");
  if (is_utf16(content)) return to_utf8(std::move(content), path);
  return content.starts_with("\xEF\xBB\xBF") ? content.substr(3) : content;
}

struct FileContent {
  enum Kind { kRecord, kLog, kTrace };

  Kind kind;
  Setup setup;  // Has one run, unless the file is a trace.
};

// Returns an empty list if the kind of file is unknown.
std::vector<FileContent> read_results(const fs::path& path) try {
  const std::string text = content_of(path);
  static const RE2 kStartOfJson(R"(^\s*(\{\s*("|$)|\[\s*\{))", RE2::Latin1);
  if (RE2::PartialMatch(text, kStartOfJson)) {
    const nlohmann::json json = parse_json(text);
    if (json.contains("images_per_sec")) {
      Setup setup = setup_of({parse_record(json)}, Framework::kCnnbench);
      setup.rounds = {round_of_record(path)};
      return {{FileContent::kRecord, std::move(setup)}};
    }
    if (json.is_array() || json.contains("traceEvents")) return {{FileContent::kTrace, parse_trace(json)}};
    return {};
  }
  const ParsedLog log = parse_log(text);
  if (log.unfinished_runs > 0)
    print_notice(fmt::format("{}: skipping {} with no 'total images/sec' line.", path.string(),
                             count_of(log.unfinished_runs, "run")));
  return vector_of(
      log.runs, [&](const RunRecord& run) { return FileContent{FileContent::kLog, setup_of({run}, log.framework)}; });
} catch (const UserError& error) {
  throw UserError("cannot use {}: {}.", path.string(), error.what());
} catch (const nlohmann::json::exception& error) {
  throw UserError("cannot use {}: it does not have the structure of a record or a trace ({}).", path.string(),
                  error.what());
}

std::string repeat_key(const Setup& setup, bool by_host) {
  Settings config = setup.config, system = setup.system;
  std::erase_if(config, [](const auto& flag) { return is_incidental(flag.first); });
  if (!by_host) system.erase("host");
  return to_json(config) + to_json(system) + to_json(setup.environment.value_or(Settings())) +
         std::to_string(setup.devices()) + setup.folder.value_or("").native();
}

// Each rank of a tf_cnn_benchmarks job may have its own log, with nearly the same total.
bool is_another_rank(const Setup& single, const Setup& known) {
  const auto is_close = [&](const RunRecord& run) {
    return std::abs(run.images_per_sec / single.runs[0].images_per_sec - 1) < 0.002;
  };
  return single.framework == Framework::kTensorFlow && single.devices() > 1 &&
         single.trait("variable_update") != "replicated" && std::ranges::any_of(known.runs, is_close);
}

std::vector<Setup> join_repeats(std::vector<Setup> singles, bool by_host) {
  std::vector<Setup> setups;
  std::map<std::string, size_t> places;
  for (Setup& single : singles) {
    const size_t place =
        single.runs.empty() ? setups.size() : places.emplace(repeat_key(single, by_host), setups.size()).first->second;
    if (place == setups.size()) {
      setups.push_back(std::move(single));
    } else if (!is_another_rank(single, setups[place])) {
      setups[place].runs.push_back(std::move(single.runs[0]));
      setups[place].rounds.push_back(single.rounds[0]);
    }
  }
  for (Setup& setup : setups) {
    if (setup.runs.size() < 2) continue;
    Setup joined = setup_of(std::move(setup.runs), setup.framework);
    joined.source = setup.source;
    joined.folder = setup.folder;
    joined.rounds = setup.rounds;
    setup = std::move(joined);
  }
  return setups;
}

std::vector<Setup> read_suite(const fs::path& folder) {
  std::vector<Setup> setups;
  for (const SuiteCell& cell : read_suite_index(folder)) {
    std::vector<RunRecord> runs;
    std::vector<std::string> rounds;
    std::error_code no_folder;
    const std::set<fs::path> files(fs::directory_iterator(folder / cell.folder, no_folder), {});
    for (const fs::path& file : files) {
      if (file.extension() != ".json" || file.filename().native().starts_with('.')) continue;
      for (FileContent& content : read_results(file)) std::ranges::move(content.setup.runs, std::back_inserter(runs));
      rounds.resize(runs.size(), round_of_record(file));
    }
    Setup& setup = setups.emplace_back(runs.empty() ? Setup() : setup_of(std::move(runs), Framework::kCnnbench));
    setup.source = folder;
    setup.rounds = std::move(rounds);
    setup.name = cell.name;
    setup.variant = cell.variant;
    setup.takes_largest_batch = cell.takes_largest_batch;
    setup.command = cell.command;
    setup.failure = cell.failure.empty() && !setup.has_results() ? "it has not run yet" : cell.failure;
  }
  return setups;
}

// A run may have left a record, a log and a trace. Only the most informative kind is used, so that no run counts twice.
std::vector<Setup> read_folder(const fs::path& folder) {
  std::map<FileContent::Kind, std::vector<Setup>> by_kind;
  std::vector<Setup> faults;
  for (const fs::path& file : std::set<fs::path>(fs::recursive_directory_iterator(folder), {})) {
    const bool may_be_result = fs::is_regular_file(file) && !file.filename().native().starts_with('.') &&
                               file.extension() != ".safetensors" && file.filename() != "metric.log";
    try {
      for (auto& [kind, setup] : may_be_result ? read_results(file) : std::vector<FileContent>()) {
        setup.source = kind == FileContent::kTrace ? file : folder;
        if (kind == FileContent::kLog) setup.folder = file.lexically_relative(folder).parent_path();
        by_kind[kind].push_back(std::move(setup));
      }
    } catch (const UserError& error) {
      faults.push_back({.source = folder, .name = file.lexically_relative(folder), .failure = error.what()});
    }
  }
  if (by_kind.empty() && !faults.empty()) throw UserError("{}", faults[0].failure);
  if (by_kind.empty()) throw UserError("{} holds no record, log or trace.", folder.string());
  std::vector<Setup> setups = join_repeats(std::move(by_kind.begin()->second), false);
  const std::vector<Setup>& traces = by_kind[FileContent::kTrace];
  if (setups.size() == 1 && setups[0].ops.empty() && traces.size() == 1) setups[0].ops = traces[0].ops;
  std::ranges::stable_sort(setups, {}, [](const Setup& setup) {
    return std::tuple(setup.trait("model"), setup.runs.empty() ? 0 : setup.runs[0].global_batch / setup.devices(),
                      setup.devices());
  });
  setups.insert(setups.end(), faults.begin(), faults.end());
  return setups;
}

}  // namespace

std::vector<Setup> read_inputs(std::span<const std::string> paths) {
  std::vector<Setup> setups, singles;
  std::set<fs::path> seen;
  for (const std::string& path : paths) {
    if (!seen.insert(fs::absolute(path).lexically_normal()).second) continue;
    if (fs::is_directory(path)) {
      const bool is_suite = fs::exists(fs::path(path) / kSuiteIndex);
      std::ranges::move(is_suite ? read_suite(path) : read_folder(path), std::back_inserter(setups));
      continue;
    }
    std::vector<FileContent> contents = read_results(path);
    if (contents.empty())
      throw UserError("{} is not a record, a log of tf_cnn_benchmarks or cnnbench, or a Chrome trace.", path);
    for (FileContent& content : contents) content.setup.source = path;
    // A log does not show all settings, so two files that look identical may come from different set-ups.
    const bool stands_alone = contents[0].kind != FileContent::kRecord;
    std::vector<Setup> own;
    for (FileContent& content : contents) (stands_alone ? own : singles).push_back(std::move(content.setup));
    std::ranges::move(join_repeats(std::move(own), true), std::back_inserter(setups));
  }
  std::ranges::move(join_repeats(std::move(singles), true), std::back_inserter(setups));
  const auto place_of = [&](const Setup& setup) { return std::ranges::find(paths, setup.source) - paths.begin(); };
  std::ranges::stable_sort(setups, {}, place_of);
  return setups;
}

std::optional<RunRecord> try_reading_record(const fs::path& path) try {
  std::vector<FileContent> contents = read_results(path);
  if (contents.empty() || contents[0].kind != FileContent::kRecord) return std::nullopt;
  return std::move(contents[0].setup.runs[0]);
} catch (const UserError&) {
  return std::nullopt;
}

}  // namespace cnnbench
