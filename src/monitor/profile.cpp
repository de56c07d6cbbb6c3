#include "monitor/profile.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "results/log.h"

namespace cnnbench {
namespace {

struct LaunchKind {
  const Launch* first;
  int count = 0;
  double seconds = 0;
};

bool are_alike(const Launch& a, const Launch& b) {
  return a.label == b.label && a.kernel.name == b.kernel.name && a.flops == b.flops &&
         std::ranges::equal(a.inputs, b.inputs, {}, &Address::bytes, &Address::bytes) &&
         std::ranges::equal(a.outputs, b.outputs, {}, &Address::bytes, &Address::bytes);
}

// Formats the rate that limits the launch, and its fraction of that ceiling.
std::string rate_of(const LaunchKind& kind, const Ceilings& ceilings) {
  const bool computes = is_compute_bound(*kind.first, ceilings);
  const double rate = (computes ? kind.first->flops : kind.first->moved_bytes()) * kind.count / kind.seconds;
  const std::optional<double> ceiling = computes ? ceilings.flops : ceilings.bandwidth;
  return fmt::format("{:>8.1f} {:<7} {:>7}", rate / 1e9, computes ? "GFLOP/s" : "GB/s",
                     ceiling ? fmt::format("{:.0f}%", 100 * rate / *ceiling) : "-");
}

}  // namespace

void log_profile(const Program& program, std::span<const double> launch_seconds, const Ceilings& ceilings) {
  std::vector<LaunchKind> kinds;
  for (size_t i = program.prologue; i < program.launches.size(); ++i) {
    const Launch& launch = program.launches[i];
    auto kind = std::ranges::find_if(kinds, [&](const LaunchKind& known) { return are_alike(*known.first, launch); });
    if (kind == kinds.end()) kind = kinds.insert(kind, {&launch});
    ++kind->count;
    kind->seconds += launch_seconds[i];
  }
  std::ranges::stable_sort(kinds, std::greater(), &LaunchKind::seconds);

  const double total = std::reduce(launch_seconds.begin(), launch_seconds.end());
  log_field("Profile",
            fmt::format("one step of {:.1f} ms; the ceilings are {:.0f} GFLOP/s and {:.1f} GB/s", 1e3 * total,
                        ceilings.flops.value_or(NAN) / 1e9, ceilings.bandwidth.value_or(NAN) / 1e9));
  log_line(fmt::format("  {:<26} {:>5} {:<22} {:>8} {:>6} {:>16} {:>7}  Kernel", "Layer", "Alike", "Op", "ms", "Step",
                       "Rate", "Ceiling"));
  const double transfers = transfer_seconds(program, launch_seconds);
  for (const LaunchKind& kind : kinds) {
    const std::string share =
        kind.first->kernel.is_all_reduce ? "-" : fmt::format("{:.1f}%", 100 * kind.seconds / (total - transfers));
    log_line(fmt::format("  {:<26} {:>5} {:<22} {:>8.2f} {:>6} {}  {}", kind.first->layer, kind.count,
                         kind.first->label, 1e3 * kind.seconds, share, rate_of(kind, ceilings),
                         kind.first->kernel.name));
  }
  if (transfers > 0) log_field("", "In a timed step, transfers overlap other work. The verdict gives their share.");
}

}  // namespace cnnbench
