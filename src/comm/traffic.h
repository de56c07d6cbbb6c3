#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace cnnbench {

// Finds which way data left this host, from the counters of its interfaces. That holds for any library, whatever it
// was told to use. `root` is where /proc and /sys are found.
class Traffic {
 public:
  explicit Traffic(std::filesystem::path root = "/");

  // The interface that has sent most since construction, as "eth0", "InfiniBand mlx5_0", "RoCE mlx5_1" or "RDMA
  // efa_0". Empty if none has sent even a good part of `bytes`, which then stayed within the host.
  std::string route_of(int64_t bytes) const;
  // The name of an active InfiniBand device, if there is one and `route` is no kind of RDMA. Else empty.
  std::string idle_infiniband(std::string_view route) const;

 private:
  std::map<std::string, int64_t> sent_bytes() const;

  std::filesystem::path root_;
  std::map<std::string, int64_t> at_start_ = sent_bytes();
};

}  // namespace cnnbench
