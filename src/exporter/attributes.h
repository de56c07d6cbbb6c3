#pragma once

// Sets the attributes of an ONNX node.

#include <onnx/onnx_pb.h>

#include "ops/window.h"

namespace cnnbench {

class Attributes {
 public:
  explicit Attributes(onnx::NodeProto* node) : node_(node) {}

  Attributes& number(const char* name, float value) {
    add(name, onnx::AttributeProto::FLOAT).set_f(value);
    return *this;
  }
  Attributes& integer(const char* name, int64_t value) {
    add(name, onnx::AttributeProto::INT).set_i(value);
    return *this;
  }
  Attributes& integers(const char* name, const Shape& values) {
    add(name, onnx::AttributeProto::INTS).mutable_ints()->Add(values.begin(), values.end());
    return *this;
  }
  Attributes& window(const Window& window) {
    const auto& [batch, rows, columns] = window;
    return integers("kernel_shape", {rows.size, columns.size})
        .integers("strides", {rows.stride, columns.stride})
        .integers("pads", {rows.before, columns.before, std::max<int64_t>(rows.after(), 0),
                           std::max<int64_t>(columns.after(), 0)});
  }

 private:
  onnx::AttributeProto& add(const char* name, onnx::AttributeProto::AttributeType type) {
    onnx::AttributeProto& attribute = *node_->add_attribute();
    attribute.set_name(name);
    attribute.set_type(type);
    return attribute;
  }

  onnx::NodeProto* node_;
};

}  // namespace cnnbench
