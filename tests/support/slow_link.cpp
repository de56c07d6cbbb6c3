#include "support/slow_link.h"

#include <array>
#include <vector>

#include <netinet/in.h>
#include <poll.h>
#include <unistd.h>

namespace cnnbench {
namespace {

sockaddr_in loopback(int port) { return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}}; }

void pump(int from, int to, double bytes_per_second) {
  std::array<char, 1 << 16> buffer{};
  for (ssize_t count = 0; (count = read(from, buffer.data(), buffer.size())) > 0;) {
    std::this_thread::sleep_for(std::chrono::duration<double>(count / bytes_per_second));
    if (send(to, buffer.data(), count, MSG_NOSIGNAL) != count) break;
  }
  shutdown(to, SHUT_RDWR);
}

void relay(const std::stop_token& stop, int listener, sockaddr_in target, double bytes_per_second) {
  std::vector<int> sockets{listener};
  std::vector<std::jthread> pumps;
  for (pollfd waiting{listener, POLLIN}; !stop.stop_requested();) {
    if (poll(&waiting, 1, 50) <= 0) continue;
    const int near = sockets.emplace_back(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC));
    const int far = sockets.emplace_back(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (connect(far, reinterpret_cast<const sockaddr*>(&target), sizeof target) != 0) shutdown(near, SHUT_RDWR);
    pumps.emplace_back(pump, near, far, bytes_per_second);
    pumps.emplace_back(pump, far, near, bytes_per_second);
  }
  for (const int one : sockets) shutdown(one, SHUT_RDWR);
  pumps.clear();
  for (const int one : sockets) close(one);
}

}  // namespace

SlowLink::SlowLink(const std::string& target, double bytes_per_second) {
  const int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  sockaddr_in own = loopback(0);
  socklen_t size = sizeof own;
  auto* const name = reinterpret_cast<sockaddr*>(&own);
  if (bind(listener, name, size) != 0 || listen(listener, 8) != 0 || getsockname(listener, name, &size) != 0)
    throw std::runtime_error("cannot listen on loopback");
  address_ = "127.0.0.1:" + std::to_string(ntohs(own.sin_port));
  relay_ = std::jthread(relay, listener, loopback(std::stoi(target.substr(target.rfind(':') + 1))), bytes_per_second);
}

}  // namespace cnnbench
