#pragma once

#include <string>
#include <thread>

namespace cnnbench {

// A port on loopback that hands its connections on to another, at a limited rate.
class SlowLink {
 public:
  SlowLink(const std::string& target, double bytes_per_second);

  const std::string& address() const { return address_; }

 private:
  std::string address_;
  std::jthread relay_;
};

}  // namespace cnnbench
