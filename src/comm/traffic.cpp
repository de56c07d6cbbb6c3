#include "comm/traffic.h"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <vector>

#include "base/host.h"

namespace cnnbench {
namespace {

// Linux lists every kind of RDMA device as InfiniBand.
struct Port {
  std::string link_layer() const { return line_after(folder / "link_layer"); }
  std::string route() const {
    const std::string layer = link_layer();
    return (layer == "InfiniBand" ? "InfiniBand " : layer == "Ethernet" ? "RoCE " : "RDMA ") + device;
  }
  // Amazon's EFA has only the second counter.
  int64_t sent_bytes() const {
    int64_t words = 0, bytes = 0;
    std::ifstream(folder / "counters/port_xmit_data") >> words;
    std::ifstream(folder / "hw_counters/tx_bytes") >> bytes;
    return std::max(4 * words, bytes);
  }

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

std::map<std::string, int64_t> Traffic::sent_bytes() const {
  std::map<std::string, int64_t> sent;
  std::ifstream lines(root_ / "proc/net/dev");
  for (std::string line; std::getline(lines, line);) {
    std::ranges::replace(line, ':', ' ');
    std::istringstream words(line);
    std::string name;
    int64_t bytes = 0;
    words >> name;
    for (int column = 0; column < 9; ++column) words >> bytes;  // The first eight columns count received data.
    if (words) sent[name] = bytes;
  }
  for (const Port& port : active_ports(root_)) sent[port.route()] += port.sent_bytes();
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
  const auto infiniband = std::ranges::find(ports, "InfiniBand", &Port::link_layer);
  return infiniband == ports.end() || std::ranges::count(ports, route, &Port::route) > 0 ? "" : infiniband->device;
}

}  // namespace cnnbench
