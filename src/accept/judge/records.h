#pragma once

// Reads and writes the folder of 'cnnbench accept'. docs/formats.md gives the meaning of each field, which no release
// may change.

#include <filesystem>

#include "report/prediction.h"

namespace cnnbench {

struct DeviceRecord {
  using Facts = std::map<std::string, std::string>;

  int rank = 0;
  std::string host;
  std::string device;  // For example "gpu:3". This and the next four fields are empty until the device is open.
  std::string name;    // Devices with the same name are the same model.
  Facts identity;
  Facts setup;
  int gpus_on_host = 0;

  std::string stage;    // The current stage, such as "the soak". Empty after the last stage.
  std::string failure;  // Why the device stopped early.

  int64_t checks = 0;
  std::vector<std::string> check_faults;
  std::optional<double> peak_flops;
  std::optional<double> peak_bandwidth;
  std::string workload;  // "resnet50_v1.5 at batch 64 in tf32"
  int64_t batch = 0;
  std::optional<int64_t> image_size;
  std::string recipe;  // A hash of everything that determines the exact result of the fixed step.
  std::optional<SoakRecord> soak;

  bool is_gpu() const { return !device.empty() && !device.starts_with("cpu"); }
  // Returns nothing unless the device finished the soak.
  std::optional<double> rate() const;
};

inline constexpr const char* kJointStage = "the links and the joint run";

struct LinkRecord {
  int from;  // `from` and `to` are ranks.
  int to;
  Link link;
  int64_t wrong_sums;
  std::string transport;
};

struct Acceptance {
  std::string started;
  std::string command;
  std::vector<DeviceRecord> devices;  // Indexed by rank. A device that left no record has a failure.
  std::vector<LinkRecord> links;
  std::optional<RunRecord> joint_run;
  std::vector<std::string> launched_hosts;  // The launcher's name for the host of each rank, if it is known.
};

class AcceptanceFolder {
 public:
  explicit AcceptanceFolder(std::filesystem::path path) : path_(std::move(path)) {}

  const std::filesystem::path& path() const { return path_; }
  bool is_begun() const { return std::filesystem::exists(path_ / kPlan); }
  std::filesystem::path device_file(int rank) const;
  std::filesystem::path joint_run_file() const { return path_ / "joint_run.json"; }

  // `hosts` is indexed by rank. An unknown name is empty.
  void begin(const std::string& command, const std::vector<std::string>& hosts) const;
  void write(const DeviceRecord& device) const;
  void write(std::span<const LinkRecord> links) const;

  DeviceRecord read_device(int rank) const;
  Acceptance read() const;

 private:
  static constexpr const char* kPlan = "acceptance.json";
  static constexpr const char* kLinks = "links.json";

  std::filesystem::path path_;
};

}  // namespace cnnbench
