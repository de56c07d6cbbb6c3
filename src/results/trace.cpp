#include "results/trace.h"

#include <cmath>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace cnnbench {

std::string to_chrome_trace(std::span<const TraceEvent> events, std::string_view device, const RunRecord& record) {
  struct Place {
    int process;
    int thread;
    const char* title;
    const char* category;  // "Op" marks the events that make up the step's own time.
  };
  // Indexed by TraceLane.
  constexpr Place kPlaces[] = {{1, 0, "Main", "Op"}, {1, 1, "Side", "Op"},       {2, 0, "Transfers", "Op"},
                               {3, 0, "Wait", "Op"}, {3, 1, "Reading", "Input"}, {3, 2, "Decoding", "Input"}};
  const std::string processes[] = {fmt::format("{} Compute", device), "Communication", "Loader"};

  using nlohmann::json;
  json list = json::array();
  for (const auto& [process, thread, title, category] : kPlaces) {
    if (thread == 0)
      list.push_back(
          {{"ph", "M"}, {"name", "process_name"}, {"pid", process}, {"args", {{"name", processes[process - 1]}}}});
    list.push_back(
        {{"ph", "M"}, {"name", "thread_name"}, {"pid", process}, {"tid", thread}, {"args", {{"name", title}}}});
  }
  double origin = INFINITY;
  for (const TraceEvent& event : events) origin = std::min(origin, event.time.start);
  // Both ends are rounded in the same way, because viewers drop an event that overlaps its neighbour.
  const auto microseconds = [&](double seconds) { return std::llround(1e6 * (seconds - origin)); };
  for (const auto& [lane, op, layer, kernel, time] : events) {
    const Place& place = kPlaces[static_cast<int>(lane)];
    list.push_back({{"ph", "X"},
                    {"cat", place.category},
                    {"name", op},
                    {"pid", place.process},
                    {"tid", place.thread},
                    {"ts", microseconds(time.start)},
                    {"dur", microseconds(time.end) - microseconds(time.start)},
                    {"args", {{"name", layer}, {"op", op}, {"kernel", kernel}}}});
  }
  const json settings{{"config", json::parse(to_json(record.config))},
                      {"system", json::parse(to_json(record.system))},
                      {"environment", json::parse(to_json(record.environment))}};
  return json{{"traceEvents", std::move(list)}, {"cnnbench", settings}}.dump() + "\n";
}

}  // namespace cnnbench
