#pragma once

// This is the registry of models. It finds a model by name and builds its network.

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "models/layers.h"

namespace cnnbench {

// The learning rate schedule that a model uses when no flag sets one.
enum class DefaultSchedule { kConstant, kResNet, kCifarResNet, kDenseNet, kCifarAlexNet };

// tf_cnn_benchmarks has one more output than its data sets have classes.
inline int64_t default_classes_of(std::string_view data_name) { return data_name == "cifar10" ? 11 : 1001; }

// What a model's ONNX file says about it.
struct ModelFile {
  std::string name;   // It is without the folder.
  std::string graph;  // The file without its weights, which is what a checkpoint stores.
  std::map<std::string, std::string> metadata;
  int64_t classes = 0;
  int64_t batch_multiple = 1;  // A file may fix its batch size. It then runs in groups of so many pictures.
  int64_t resident_bytes = 0;
  bool has_weights = true;  // It is false for a checkpoint's graph.
  bool has_image_size = true;
  bool has_last_layer = true;  // If false, a last layer for other classes reads the file's outputs.
  bool has_folded_norms = false;
  bool is_quantized = false;
};

struct Model {
  using Features = std::function<Value(const Scope& net, Value images)>;
  std::string name;
  std::string_view data_name;  // "imagenet" or "cifar10". Each has its own table of names.
  int64_t image_size;
  int64_t default_batch;
  DefaultSchedule schedule;
  // Builds all layers except the final dense layer, which is added in the same way for every model. A model
  // from a file builds that layer too.
  Features features;
  bool is_torchvision = false;  // If true, it has the geometry, classes, preprocessing and weights of PyTorch's model.
  // PyTorch's name for the last layer, in a model whose other layers have PyTorch's names. ResNets have their own.
  std::string_view torch_head;
  std::string_view family;
  std::optional<ModelFile> file;

  int64_t default_classes() const {
    return file ? file->classes : is_torchvision ? 1000 : default_classes_of(data_name);
  }
  int64_t smallest_batch() const { return file ? file->batch_multiple : 1; }
};

// A model that has timm's name and geometry, and timm's names for its layers.
inline Model timm_model(std::string name, int64_t image_size, int64_t batch, std::string_view head,
                        Model::Features features) {
  return {std::move(name), "imagenet", image_size, batch, DefaultSchedule::kConstant, std::move(features), true, head};
}

// The models of one family are next to each other.
const std::vector<Model>& all_models();

// If the name is unknown, throws a UserError that suggests what the user may have meant.
const Model& find_model(std::string_view name, std::string_view data_name);

// Returns null if no model has this geometry. timm's resnet50 is resnet50_torch.
const Model* find_timm_model(std::string_view architecture);
// Returns a parameter's key in PyTorch's state dictionary.
std::string torch_name(const Model& model, const std::string& parameter);

Network build_network(const Model& model, const NetworkOptions& options);

struct NetworkSize {
  int64_t trained_parameters = 0;
  int64_t multiply_adds = 0;  // Counts the forward convolutions, dense layers and attention, for the whole batch.
};

NetworkSize measure(const Network& network);

// Each family of models has its own file.
std::vector<Model> plain_models();
std::vector<Model> inception_models();
std::vector<Model> resnet_models();
std::vector<Model> mobilenet_models();
std::vector<Model> efficientnet_models();
std::vector<Model> convnext_models();
std::vector<Model> vit_models();
std::vector<Model> cifar_resnet_models();
std::vector<Model> densenet_models();

}  // namespace cnnbench
