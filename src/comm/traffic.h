#pragma once

// Finds the interface through which data left this host, from the interfaces' byte counters. This works for any
// communication library, however it was configured.

#include <filesystem>
#include <map>
#include <string>

namespace cnnbench {

// `root` is the folder that holds /proc and /sys.
class Traffic {
 public:
  explicit Traffic(std::filesystem::path root = "/") : root_(std::move(root)) {}

  // Returns the interface that has sent the most since construction, such as "eth0", "InfiniBand mlx5_0", "RoCE mlx5_1"
  // or "RDMA efa_0". The result is empty if none has sent a significant part of `bytes`, which means that the data
  // stayed within the host.
  std::string route_of(int64_t bytes) const;
  // Returns the name of an active InfiniBand device if `route` does not use RDMA. Otherwise the result is empty.
  std::string idle_infiniband(std::string_view route) const;

 private:
  std::map<std::string, int64_t> sent_bytes() const;

  std::filesystem::path root_;
  std::map<std::string, int64_t> at_start_ = sent_bytes();
};

}  // namespace cnnbench
