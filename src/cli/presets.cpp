#include <absl/strings/str_split.h>
#include <fmt/ranges.h>

#include "cli/configure_job.h"
#include "cli/configure_parts.h"

namespace cnnbench {
namespace {

struct Preset {
  std::string_view system;
  std::string_view model;
  int64_t batch;
  const char* mode = "parameter_server";
  const char* all_reduce_spec = nullptr;
};

// These come from TensorFlow's benchmark page of 2017.
constexpr Preset kPresets[] = {
    {"dgx1", "inception3", 64},
    {"dgx1", "resnet50", 64},
    {"dgx1", "resnet152", 64},
    {"dgx1", "alexnet", 512, "replicated", "nccl"},
    {"dgx1", "vgg16", 64, "replicated", "nccl"},
    {"gce", "inception3", 64},
    {"gce", "resnet50", 64},
    {"gce", "resnet152", 32},
    {"gce", "alexnet", 512},
    {"gce", "vgg16", 32},
    {"aws", "inception3", 64},
    {"aws", "resnet50", 64, "replicated"},
    {"aws", "resnet152", 32, "replicated"},
    {"aws", "alexnet", 512},
    {"aws", "vgg16", 32},
};

void apply_hosts(Flags& flags) {
  for (const char* list : {"ps_hosts", "worker_hosts"}) exclude_each_other(flags, "hosts", list);
  if (!flags.is_changed("job_name")) throw UserError("--hosts needs --job_name=worker or --job_name=ps.");
  const std::vector<std::string> hosts = absl::StrSplit(flags.text("hosts"), ',', absl::SkipWhitespace());
  flags.values["ps_hosts"] = fmt::format("{}:50000", fmt::join(hosts, ":50000,"));
  flags.values["worker_hosts"] = fmt::format("{}:50001", fmt::join(hosts, ":50001,"));
  flags.set_unless_given("variable_update", "distributed_replicated");
}

}  // namespace

void apply_presets(Flags& flags) {
  if (flags.is_changed("hosts")) apply_hosts(flags);
  if (!flags.is_changed("system") && !flags.is_changed("hosts")) return;
  const auto system = flags.find<std::string>("system").value_or("gce");
  const std::string model = flags.text("model");
  for (const Preset& preset : kPresets) {
    if (preset.system != system || preset.model != model) continue;
    if (!flags.given.contains("batch_size")) flags.values["batch_size"] = preset.batch;
    if (flags.is_changed("job_name") || flags.given.contains("variable_update")) return;
    flags.set_unless_given("variable_update", preset.mode);
    if (preset.all_reduce_spec != nullptr) flags.set_unless_given("all_reduce_spec", preset.all_reduce_spec);
    return;
  }
  if (flags.is_changed("system"))
    print_notice(fmt::format("--system has no settings for {}, so the model's defaults are used.", model));
}

}  // namespace cnnbench
