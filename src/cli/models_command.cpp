#include "base/error.h"
#include "cli/commands.h"
#include "models/model.h"

namespace cnnbench {

void models_command(Arguments arguments) {
  if (!arguments.empty()) throw UserError("'cnnbench models' takes no arguments.");
  static constexpr std::string_view kRow = "{:<17} {:<11} {:>5} {:>6} {:>11} {:>22}\n";
  print_out(fmt::format(kRow, "--model", "--data_name", "image", "batch", "parameters", "forward multiply-adds"));
  for (const std::string_view data_name : {"imagenet", "cifar10"}) {
    for (const Model& model : all_models()) {
      if (model.data_name != data_name) continue;
      const NetworkSize size = measure(build_network(model, {1, model.image_size, model.default_classes()}));
      print_out(fmt::format(kRow, model.name, data_name, model.image_size, model.default_batch, size.trained_parameters,
                            size.multiply_adds));
    }
  }
}

}  // namespace cnnbench
