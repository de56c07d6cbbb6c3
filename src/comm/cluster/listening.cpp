#include "comm/cluster/listening.h"

#include <algorithm>
#include <array>

#include <netdb.h>
#include <unistd.h>

#include "base/error.h"
#include "base/stopwatch.h"

namespace cnnbench {
namespace {

// Parses "host:port", "[::1]:port", or a host alone.
struct HostAndPort {
  explicit HostAndPort(const std::string& address) : host(address) {
    const size_t colon = address.rfind(':');
    if (colon != std::string::npos && (address.find(':') == colon || address[colon - 1] == ']')) {
      host.resize(colon);
      port = address.substr(colon + 1);
    }
    std::erase_if(host, [](char letter) { return letter == '[' || letter == ']'; });
  }

  std::string host;
  std::string port;
};

struct Resolved {
  std::string address;
  bool is_own;  // True if the address belongs to this host.

  bool is_loopback() const { return address.starts_with("127.") || address == "::1"; }
};

// Returns an empty list if the name does not resolve.
std::vector<Resolved> resolve(const std::string& host, int flags = 0) {
  const addrinfo hints{.ai_flags = flags, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (getaddrinfo(host.c_str(), "0", &hints, &first) != 0) return {};
  std::vector<Resolved> found;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    getnameinfo(entry->ai_addr, entry->ai_addrlen, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
    if (std::ranges::count(found, text.data(), &Resolved::address) > 0) continue;
    const int probe = socket(entry->ai_family, SOCK_STREAM, 0);
    found.push_back({text.data(), bind(probe, entry->ai_addr, entry->ai_addrlen) == 0});
    close(probe);
  }
  freeaddrinfo(first);
  return found;
}

bool is_only_loopback(const std::vector<Resolved>& addresses) {
  return !addresses.empty() && std::ranges::all_of(addresses, &Resolved::is_loopback);
}

bool has_worker_elsewhere(const Cluster& cluster, const std::string& own_host) {
  return std::ranges::any_of(cluster.workers, [&](const std::string& worker) {
    const std::string host = HostAndPort(worker).host;
    return host != own_host && !is_only_loopback(resolve(host));
  });
}

}  // namespace

std::vector<Endpoint> find_own_endpoints(const Cluster& cluster, Timeouts timeouts) {
  const std::string& listed = cluster.servers()[cluster.index];
  const bool is_told = !cluster.listen_address.empty();
  const std::string& wanted = is_told ? cluster.listen_address : listed;
  auto [host, port] = HostAndPort(wanted);
  if (port.empty()) port = HostAndPort(listed).port;
  const bool is_name = host != "localhost" && resolve(host, AI_NUMERICHOST).empty();

  const Stopwatch stopwatch;
  for (bool is_first = true;; is_first = false) {
    const std::vector<Resolved> addresses = resolve(host);
    // Debian and Ubuntu give a host's own name the address 127.0.1.1, which no other host can reach.
    if (is_name && !is_told && is_only_loopback(addresses) && has_worker_elsewhere(cluster, host)) {
      print_notice(fmt::format(
          "{} is {} on this host, so the server listens on all addresses. To choose one, give --listen_address.", host,
          addresses[0].address));
      return {{"0.0.0.0:" + port, false}};
    }
    std::vector<Endpoint> endpoints;
    for (const Resolved& one : addresses) {
      const bool is_v6 = one.address.find(':') != std::string::npos;
      if (one.is_own)
        endpoints.push_back({(is_v6 ? "[" + one.address + "]" : one.address) + ":" + port, one.is_loopback()});
    }
    if (!endpoints.empty()) return endpoints;

    const std::string cause = fmt::format(
        "cannot listen on {}: {}. Check that --task_index picks this host. Behind NAT, add --listen_address=0.0.0.0.",
        wanted,
        addresses.empty() ? "the name does not resolve yet" : addresses[0].address + " is not an address of this host");
    if (!is_name || stopwatch.seconds() > timeouts.silence_seconds()) throw UserError("{}", cause);
    if (is_first) print_notice(fmt::format("{} Trying again for up to {} s.", cause, timeouts.timeout_seconds));
    std::this_thread::sleep_for(std::chrono::duration<double>(timeouts.beat_seconds()));
  }
}

}  // namespace cnnbench
