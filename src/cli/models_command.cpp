#include <utility>

#include <unistd.h>

#include "base/error.h"
#include "cli/commands.h"
#include "models/model.h"

namespace cnnbench {

void models_command(Arguments arguments) {
  if (!arguments.empty()) throw UserError("'cnnbench models' takes no arguments.");
  static constexpr std::string_view kRow = "{:<22} {:<11} {:>5} {:>6} {:>11} {:>22}\n";
  print_out(fmt::format(kRow, "--model", "--data_name", "image", "batch", "parameters", "forward multiply-adds"));
  for (const std::string_view data_name : {"imagenet", "cifar10"}) {
    for (std::string_view family; const Model& model : all_models()) {
      if (model.data_name != data_name) continue;
      // Scripts read a model from every line after the first, so only a terminal gets the titles.
      if (std::exchange(family, model.family) != model.family && isatty(STDOUT_FILENO))
        print_out(fmt::format("\n{}{}\n", family, data_name == "cifar10" ? ", for CIFAR" : ""));
      const NetworkSize size = measure(build_network(model, {1, model.image_size, model.default_classes()}));
      print_out(fmt::format(kRow, model.name, data_name, model.image_size, model.default_batch, size.trained_parameters,
                            size.multiply_adds));
    }
  }
}

}  // namespace cnnbench
