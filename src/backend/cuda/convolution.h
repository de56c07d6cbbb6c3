#pragma once

#include "backend/cuda/engines.h"

// Convolutions and dense layers, on cuDNN.
namespace cnnbench::cuda {

std::vector<Candidate> candidates_for(const Convolution& op, const Region& region, const Library& library);
std::vector<Candidate> candidates_for(const ConvolutionGradInput& op, const Region& region, const Library& library);
std::vector<Candidate> candidates_for(const ConvolutionGradFilter& op, const Region& region, const Library& library);

// cuDNN has compiled engines for these only in fp16, and with ReLU.
std::vector<Candidate> candidates_for(const ChainedConvolution& op, const Region& region, const Library& library);
std::vector<Candidate> candidates_for(const ChainedGradInput& op, const Region& region, const Library& library);
std::vector<Candidate> candidates_for(const ChainedGradFilter& op, const Region& region, const Library& library);
inline std::vector<Candidate> candidates_for(const MaskedGradInput& /*op*/, const Region& /*region*/,
                                             const Library& /*library*/) {
  return {};
}

// With the input as it is. A dense layer becomes a 1x1 convolution of one pixel.
Packing plain_packing(const ConvolutionShape& shape, DType dtype);

// A kernel with the engine's name and work space, and the layouts of a pass whose first two inputs are cuDNN's.
Kernel kernel_for_pass(Pass pass, const Packing& packing, const Engine& engine);

}  // namespace cnnbench::cuda
