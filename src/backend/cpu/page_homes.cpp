#include "backend/cpu/page_homes.h"

#include <algorithm>

namespace cnnbench::cpu {

PageHomes::PageHomes(const Program& program, std::span<const int> node_of_thread, int64_t first_byte) {
  const int64_t threads = std::ssize(node_of_thread);
  std::vector traffic(divide_up(first_byte + program.workspace_bytes, kPageBytes),
                      std::vector<int64_t>(std::ranges::max(node_of_thread) + 1));
  int64_t all = 0, local = 0;
  const auto count = [&](const Address& tensor) {
    if (tensor.space != Address::Space::kWorkspace) return;
    all += tensor.bytes;
    for (int64_t thread = 0, byte = first_byte + tensor.offset; thread < threads; ++thread) {
      for (const int64_t end = first_byte + tensor.offset + tensor.bytes * (thread + 1) / threads; byte < end;) {
        const int64_t next = std::min(end, round_up(byte + 1, kPageBytes));
        traffic[byte / kPageBytes][node_of_thread[thread]] += next - byte;
        byte = next;
      }
    }
  };
  for (const Launch& launch : std::span(program.launches).subspan(program.prologue)) {
    std::ranges::for_each(launch.inputs, count);
    std::ranges::for_each(launch.outputs, count);
    count(launch.scratch);
  }
  for (const std::vector<int64_t>& by_node : traffic) {
    const auto most = std::ranges::max_element(by_node);
    nodes.push_back(most - by_node.begin());
    local += *most;
  }
  if (all > 0) local_share = 1.0 * local / all;
}

}  // namespace cnnbench::cpu
