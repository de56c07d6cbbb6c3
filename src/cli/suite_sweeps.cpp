#include "cli/suite_sweeps.h"

#include <algorithm>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "cli/devices.h"

namespace cnnbench {
namespace {

// Returns 1, 2, 4 and so on, and finally `count`.
std::vector<std::string> doublings_up_to(int count) {
  std::vector<std::string> counts;
  for (int some = 1; some < count; some *= 2) counts.push_back(std::to_string(some));
  counts.push_back(std::to_string(count));
  return counts;
}

int devices_for(const Sweep& given) {
  std::vector<std::string> words;
  for (const char* name : {"device", "nvidia_libraries"}) {
    if (given.contains(name)) words.push_back(fmt::format("--{}={}", name, given.at(name)[0]));
  }
  const auto here = [&] { return choose_platform(parse_flags(words)).count(); };
  if (!given.contains("hosts")) return here();
  int total = 0;
  for (const std::string_view host : absl::StrSplit(given.at("hosts")[0], ',', absl::SkipWhitespace())) {
    int slots = 0;
    const size_t colon = host.find(':');
    total += colon != std::string_view::npos && absl::SimpleAtoi(host.substr(colon + 1), &slots) ? slots : here();
  }
  return total;
}

// The sweeps of TensorFlow's 2017 benchmark page. Its method is our default: 10 warm-up steps, 100 timed steps, and 5
// runs.
std::vector<Sweep> tensorflow_sweeps(Sweep& given) {
  Sweep common;
  if (!given.contains("np") && !given.contains("num_gpus"))
    common[given.contains("hosts") ? "np" : "num_gpus"] = doublings_up_to(devices_for(given));
  if (!given.contains("data_dir")) {
    print_notice("without --data_dir, the tables for real data are left out.");
  } else if (std::ranges::count(given["data_dir"], "") == 0) {
    given["data_dir"].insert(given["data_dir"].begin(), "");
  }
  std::vector<Sweep> sweeps;
  for (const std::string model : {"inception3", "resnet50", "resnet152", "alexnet", "vgg16"}) {
    sweeps.push_back({{"model", {model}}, {"batch_size", {"32", model == "alexnet" ? "512" : "64"}}});
    sweeps.back().insert(common.begin(), common.end());
  }
  return sweeps;
}

// With their default learning rates, these models diverge on synthetic data.
Sweep quick_sweep(const std::string& model, const std::string& batch) {
  return {{"model", {model}},
          {"batch_size", {batch}},
          {"kernels", {"library", "tuned"}},
          {"num_warmup_batches", {"2"}},
          {"num_batches", {"3"}},
          {"init_learning_rate", {"1e-6"}}};
}

// The table of Paddle's cluster benchmark for one node and one thread.
std::vector<Sweep> paddle_sweeps() {
  return {{{"model", {"vgg16_paddle"}},
           {"data_name", {"cifar10"}},
           {"num_classes", {"10"}},
           {"batch_size", {"32", "64", "128", "256"}},
           {"optimizer", {"adam"}},
           {"init_learning_rate", {"0.001"}},
           {"weight_decay", {"0"}},
           {"num_intra_threads", {"1"}},
           {"num_warmup_batches", {"2"}},
           {"num_batches", {"10"}}}};
}

// One model of each recent family, with the stock library's kernels as the baseline.
std::vector<Sweep> modern_sweeps() {
  std::vector<Sweep> sweeps;
  for (const char* model : {"mobilenetv2_100", "mobilenetv3_large_100", "efficientnet_b0"})
    sweeps.push_back(quick_sweep(model, "32"));
  for (const char* model : {"densenet121", "resnext50_32x4d", "convnext_tiny", "vit_small_patch16_224"})
    sweeps.push_back(quick_sweep(model, "16"));
  return sweeps;
}

}  // namespace

std::vector<Sweep> preset_sweeps(std::string_view preset, const Sweep& given) {
  Sweep winners = given;
  std::vector<Sweep> sweeps = preset == "quick"
                                  ? std::vector{quick_sweep("resnet50", "8"), quick_sweep("alexnet", "32")}
                              : preset == "modern" ? modern_sweeps()
                              : preset == "paddle" ? paddle_sweeps()
                                                   : tensorflow_sweeps(winners);
  if (given.contains("model")) {  // Each model keeps its sweep from the preset, or else uses the first model's.
    const std::vector<Sweep> known = std::exchange(sweeps, {});
    for (const std::string& model : given.at("model")) {
      const auto own = std::ranges::find(known, model, [](const Sweep& sweep) { return sweep.at("model")[0]; });
      sweeps.emplace_back(own == known.end() ? known[0] : *own)["model"] = {model};
    }
    winners.erase("model");
  }
  for (Sweep& sweep : sweeps) {
    if (given.contains("num_epochs")) sweep.erase("num_batches");
    for (const auto& [name, values] : winners) sweep[name] = values;
  }
  return sweeps;
}

}  // namespace cnnbench
