#pragma once

// Recognises activations, layer norm and attention where a file spells them out, so that they get the same kernels as
// in our own models. It goes by what the nodes compute and not by their names, so the spelling does not matter. The
// nodes that a pattern replaces have been added already, and are removed as dead at the end.

#include "importer/tensor.h"

namespace cnnbench::importer {

double value_at(Activation activation, double x);

// These note that y is a function of each element of the inputs. If y is thereby an activation of an earlier tensor,
// they return that activation instead.
Tensor with_traces(Tensor y, const std::function<double(double)>& function, const Tensor& x);
Tensor with_traces(Tensor y, const Binary& function, const Tensor& a, const Tensor& b);

// The steps of a layer norm, in their order. The last gives it the scale or the shift y, if x is a layer norm that
// lacks it.
void note_mean(const Tensor& x, const Shape& axes, const Tensor& result);
void note_centring(Binary::Function function, const Tensor& a, const Tensor& b, const Tensor& result);
std::optional<Tensor> as_layer_norm(Binary::Function function, const Tensor& a, const Tensor& b);
std::optional<Value> into_layer_norm(Context& context, Binary::Function function, Value x, Value y);

// The steps of attention.
void note_product(const Tensor& a, const Tensor& b, const Tensor& result);
void note_softmax(const Tensor& x, const Tensor& result);
std::optional<Tensor> as_attention(const Tensor& weights, const Tensor& values);

}  // namespace cnnbench::importer
