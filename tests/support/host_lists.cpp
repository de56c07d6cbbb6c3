#include "support/host_lists.h"

#include <algorithm>

#include <fmt/ranges.h>
#include <netinet/in.h>
#include <unistd.h>

namespace cnnbench {
namespace {

// Below the ports that the system hands out, and apart from those of other tests that run meanwhile.
std::string free_address() {
  static int next = 10000 + getpid() % 300 * 64;
  for (;; ++next) {
    const int probe = socket(AF_INET, SOCK_STREAM, 0);
    const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(next), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const bool is_free = bind(probe, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0;
    close(probe);
    if (is_free) return fmt::format("127.0.0.1:{}", next++);
  }
}

}  // namespace

HostLists::HostLists(int server_count, int worker_count) : servers(server_count), workers(worker_count) {
  std::ranges::generate(servers, free_address);
  std::ranges::generate(workers, free_address);
}

std::string HostLists::flags(std::string_view role, int index) const {
  return fmt::format(" --job_name={} --task_index={} --ps_hosts={} --worker_hosts={} ", role, index,
                     fmt::join(servers, ","), fmt::join(workers, ","));
}

}  // namespace cnnbench
