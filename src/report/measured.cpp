#include <algorithm>
#include <set>

#include <fmt/ranges.h>

#include "base/text.h"
#include "report/figures.h"
#include "report/sections.h"

namespace cnnbench {
namespace {

// Lists the different texts that `text_of` gives for the set-ups, as in "a, b and c". It skips empty ones.
std::string list_for(Setups setups, auto text_of) {
  constexpr size_t kMostListed = 6;
  std::vector<std::string> texts;
  std::set<std::string> seen{""};
  for (const Setup& setup : setups) {
    if (std::string text = setup.has_results() ? text_of(setup) : ""; seen.insert(text).second) texts.push_back(text);
  }
  if (const size_t count = texts.size(); count > kMostListed + 1) {
    texts.resize(kMostListed);
    texts.push_back(fmt::format("{} more", count - kMostListed));
  }
  if (texts.size() < 2) return texts.empty() ? "" : texts[0];
  return fmt::format("{} and {}", fmt::join(texts.begin(), texts.end() - 1, ", "), texts.back());
}

// Returns nothing if `text` is empty.
std::string framed(std::string_view before, const std::string& text, std::string_view after = "") {
  return text.empty() ? "" : fmt::format("{}{}{}", before, text, after);
}

// Returns the details that are not empty, as in " (a, b)".
std::string in_brackets(std::vector<std::string> details) {
  std::erase(details, "");
  return framed(" (", fmt::to_string(fmt::join(details, ", ")), ")");
}

std::string text_at(const Setup& setup, const char* key) { return setup.trait(key).value_or(""); }

std::string model_text(const Setup& own, Setups setups) {
  const std::string side = text_at(own, "image_size"),
                    batches = list_for(setups, [&](const Setup& setup) {
                      return text_at(setup, "model") == text_at(own, "model") && text_at(setup, "image_size") == side
                                 ? batch_text(setup)
                                 : "";
                    });
  return text_at(own, "model") + in_brackets({framed("", side, " x " + side + " pixels"), framed("batch ", batches)});
}

std::string models_text(Setups setups) {
  std::set<std::pair<std::string, std::string>> seen;
  return list_for(setups, [&](const Setup& setup) {
    return seen.emplace(text_at(setup, "model"), text_at(setup, "image_size")).second ? model_text(setup, setups) : "";
  });
}

// --data_name only chooses the models and the preprocessing, so the folder names the data.
std::string data_text(const Setup& setup) {
  if (setup.trait("data") != "real") return framed("", text_at(setup, "data"), " data");
  return setup.environment ? "the data in " + text_at(setup, "data_dir") : "real data";
}

std::string machine_text(const Setup& setup) {
  const std::string gpu = text_at(setup, "gpu"), threads = text_at(setup, "threads");
  std::vector details{setup.devices() > 1 ? count_of(setup.devices(), gpu.empty() ? "replica" : "device") : "",
                      gpu.empty() ? framed("", threads, threads == "1" ? " thread" : " threads") : "",
                      framed("host ", text_at(setup, "host"))};
  if (!details[0].empty() && !details[1].empty()) details[1] += " each";
  return framed("", gpu.empty() ? text_at(setup, "cpu") : gpu, in_brackets(details));
}

std::string dates_text(Setups setups) {
  std::set<std::string> minutes;
  for (const Setup& setup : setups) {
    for (const RunRecord& run : setup.runs) {
      if (run.started.size() > 16) minutes.insert(run.started.substr(0, 16).replace(10, 1, " "));
    }
  }
  if (minutes.empty()) return "the inputs do not say";
  return *minutes.begin() + framed(" to ", minutes.size() > 1 ? *minutes.rbegin() : "") + " UTC";
}

}  // namespace

std::vector<Block> what_was_measured(Setups setups) {
  const std::string work =
      framed("", list_for(setups, std::mem_fn(&Setup::mode)), " of ") + models_text(setups) +
      framed(" in ", list_for(setups, [](const Setup& setup) { return text_at(setup, "precision"); })) +
      framed(", on ", list_for(setups, data_text));
  if (work.empty()) return {};
  const std::string machines = list_for(setups, machine_text);
  return {Paragraph{"Measured: " + work + "."},
          Paragraph{fmt::format("Machine: {}. Date: {}.", machines.empty() ? "the inputs do not say" : machines,
                                dates_text(setups))}};
}

}  // namespace cnnbench
