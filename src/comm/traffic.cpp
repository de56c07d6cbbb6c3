#include "comm/traffic.h"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <vector>

namespace cnnbench {
namespace {

constexpr std::string_view kInfiniBand = "InfiniBand ";

struct Port {
  std::string device;
  std::filesystem::path folder;
};

std::vector<Port> active_ports(const std::filesystem::path& root) {
  std::vector<Port> ports;
  std::error_code absent;
  for (const auto& device : std::filesystem::directory_iterator(root / "sys/class/infiniband", absent)) {
    for (const auto& port : std::filesystem::directory_iterator(device.path() / "ports", absent)) {
      std::string number, state;  // "4: ACTIVE"
      std::ifstream(port.path() / "state") >> number >> state;
      if (state == "ACTIVE") ports.push_back({device.path().filename(), port.path()});
    }
  }
  return ports;
}

}  // namespace

Traffic::Traffic(std::filesystem::path root) : root_(std::move(root)) {}

std::map<std::string, int64_t> Traffic::sent_bytes() const {
  std::map<std::string, int64_t> sent;
  std::ifstream lines(root_ / "proc/net/dev");
  for (std::string line; std::getline(lines, line);) {
    std::ranges::replace(line, ':', ' ');
    std::istringstream words(line);
    std::string name;
    int64_t bytes = 0;
    words >> name;
    for (int column = 0; column < 9; ++column) words >> bytes;  // Eight are of what was received.
    if (words) sent[name] = bytes;
  }
  for (const Port& port : active_ports(root_)) {
    int64_t words = 0;
    std::ifstream(port.folder / "counters/port_xmit_data") >> words;
    sent[std::string(kInfiniBand) + port.device] += 4 * words;
  }
  return sent;
}

std::string Traffic::route_of(int64_t bytes) const {
  // The data may be spread over several devices.
  int64_t most = bytes / 16;
  std::string route;
  for (const auto& [name, total] : sent_bytes()) {
    const int64_t sent = at_start_.contains(name) ? total - at_start_.at(name) : 0;
    if (sent > most) most = sent, route = name;
  }
  return route;
}

std::string Traffic::idle_infiniband(std::string_view route) const {
  const std::vector<Port> ports = active_ports(root_);
  return ports.empty() || route.starts_with(kInfiniBand) ? "" : ports[0].device;
}

}  // namespace cnnbench
