#include <cmath>
#include <ranges>
#include <set>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "base/error.h"
#include "report/read/op_names.h"
#include "report/read/parsers.h"

namespace cnnbench {
namespace {

using nlohmann::json;

// A complete event. Its times are in microseconds.
struct Span {
  const json* event;
  std::string category;
  double start;
  double length;

  std::string name() const { return event->value("name", ""); }
  std::string lane() const { return event->value("pid", json()).dump() + event->value("tid", json()).dump(); }
  json argument(const char* key) const { return event->value("args", json::object()).value(key, json()); }
};

double seconds_covered(const std::vector<Span>& spans) {
  double first = INFINITY, last = -INFINITY;
  for (const Span& span : spans) first = std::min(first, span.start), last = std::max(last, span.start + span.length);
  return (last - first) / 1e6;
}

// TensorFlow shows a GPU's op three times: as it is launched, on its stream, and on a lane for all streams.
std::set<json> repeating_processes(const json& events) {
  std::set<json> others;
  bool has_all_streams = false;
  for (const json& event : events) {
    if (event.value("name", "") != "process_name") continue;
    const std::string name = event.value("args", json::object()).value("name", "");
    const bool is_all = absl::StrContains(name, "stream:all");
    has_all_streams |= is_all;
    if (!is_all && absl::StrContainsIgnoreCase(name, "gpu:")) others.insert(event.value("pid", json()));
  }
  return has_all_streams ? others : std::set<json>();
}

Setup read_op_trace(const json& events, std::vector<Span> spans) {
  const std::set<json> repeating = repeating_processes(events);
  std::erase_if(spans, [&](const Span& span) {
    return span.category != "op" || repeating.contains(span.event->value("pid", json()));
  });
  Setup setup{.framework = Framework::kTensorFlow, .traced_step_seconds = seconds_covered(spans)};
  for (const Span& span : spans) {
    const json type = span.argument("op"), layer = span.argument("name");
    const std::string op = type.is_string() ? type.get<std::string>() : span.name();
    if (op != "unknown") setup.ops.push_back({op, class_of_op(op), layer.is_string() ? layer : "", span.length / 1e6});
  }
  return setup;
}

bool is_step(const Span& span) {
  return span.category == "user_annotation" && span.name().starts_with("ProfilerStep#");
}
bool is_op(const Span& span) { return span.category == "cpu_op" || span.category == "user_annotation"; }

// Each lane is sorted by start time, and an op comes before the ops nested in it.
using Lanes = std::map<std::string, std::vector<Span>>;

const Span* innermost_at(const std::vector<Span>& lane, double time) {
  const auto begun = std::ranges::subrange(lane.begin(), std::ranges::upper_bound(lane, time, {}, &Span::start));
  for (const Span& span : begun | std::views::reverse) {
    if (span.start + span.length >= time) return &span;
  }
  return nullptr;
}

// Maps the event of an op to the time of the kernels that it launched. A kernel shares its "correlation" with the call
// that launched it. Its "External id" equals the op's only in PyTorch 2.3 and later.
std::map<const json*, double> kernel_times(const std::vector<Span>& spans, const Lanes& lanes) {
  std::map<json, double> by_correlation;
  for (const Span& span : spans) {
    if (span.category == "kernel") by_correlation[span.argument("correlation")] += span.length;
  }
  std::map<const json*, double> by_op;
  for (const Span& call : spans) {
    if (call.category != "cuda_runtime" && call.category != "cuda_driver" && call.category != "runtime") continue;
    const auto kernels = by_correlation.extract(call.argument("correlation"));
    if (!kernels) continue;
    // A thread may have different ids in its calls and in its ops. The op that began last is then the caller.
    const Span* caller = nullptr;
    for (const auto& [name, lane] : lanes) {
      const Span* op = name == call.lane() || !lanes.contains(call.lane()) ? innermost_at(lane, call.start) : nullptr;
      if (op != nullptr && (caller == nullptr || op->start > caller->start)) caller = op;
    }
    if (caller != nullptr) by_op[caller->event] += kernels.mapped();
  }
  return by_op;
}

// PyTorch nests its events, so each gets only its self time. Its class comes from the outermost event that has one. On
// a GPU, an op's time is that of the kernels that it launched.
Setup read_nested_trace(const std::vector<Span>& spans) {
  const int64_t steps = std::max<int64_t>(std::ranges::count_if(spans, is_step), 1);
  Lanes lanes;
  std::vector<Span> counted;
  for (const Span& span : spans) {
    if (is_op(span) && !is_step(span)) lanes[span.lane()].push_back(span);
    if (is_op(span) || span.category == "kernel") counted.push_back(span);
  }
  for (auto& [name, lane] : lanes)
    std::ranges::sort(lane, {}, [](const Span& span) { return std::pair(span.start, -span.length); });

  Setup setup{.framework = Framework::kPyTorch, .traced_step_seconds = seconds_covered(counted) / steps};
  const bool is_on_gpu = std::ranges::count(spans, "kernel", &Span::category) > 0;
  std::map<const json*, double> kernel_time = kernel_times(spans, lanes);
  for (const auto& [name, lane] : lanes) {
    std::vector<std::pair<double, size_t>> open;  // The end time of each open event, and its index among the ops.
    for (const Span& span : lane) {
      while (!open.empty() && open.back().first <= span.start + span.length / 2) open.pop_back();
      const double length = is_on_gpu ? kernel_time[span.event] : span.length;
      OpTime op{.op = span.name(), .op_class = class_of_op(span.name()), .seconds = length / 1e6 / steps};
      if (!open.empty()) {
        OpTime& outer = setup.ops[open.back().second];
        if (!is_on_gpu) outer.seconds = std::max(outer.seconds - op.seconds, 0.0);
        if (outer.op_class != kOtherOps) op.op_class = outer.op_class;
      }
      open.emplace_back(span.start + span.length, setup.ops.size());
      setup.ops.push_back(std::move(op));
    }
  }
  return setup;
}

}  // namespace

Setup parse_trace(const json& trace) {
  const json& events = trace.is_array() ? trace : trace.at("traceEvents");
  std::vector<Span> spans;
  for (const json& event : events) {
    if (event.value("ph", "") != "X") continue;
    spans.push_back(
        {&event, absl::AsciiStrToLower(event.value("cat", "")), event.value("ts", 0.0), event.value("dur", 0.0)});
  }
  const bool is_nested = std::ranges::count(spans, "cpu_op", &Span::category) > 0;
  Setup setup = is_nested ? read_nested_trace(spans) : read_op_trace(events, std::move(spans));
  if (setup.ops.empty() || !(setup.traced_step_seconds > 0))
    throw UserError("it is a trace with no op of cnnbench, TensorFlow or PyTorch");
  if (trace.contains("cnnbench")) {
    const json& settings = trace["cnnbench"];
    setup.framework = Framework::kCnnbench;
    JsonReader::read(settings.at("config"), setup.config);
    JsonReader::read(settings.at("system"), setup.system);
    JsonReader::read(settings.at("environment"), setup.environment);
  }
  return setup;
}

}  // namespace cnnbench
