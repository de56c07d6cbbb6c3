#pragma once

// This file lists the cuDNN kernels for convolutions and dense layers.

#include "backend/cuda/engines.h"

namespace cnnbench::cuda {

std::vector<Candidate> candidates_for(const Convolution& op, const OpSignature& signature, const Library& library);
std::vector<Candidate> candidates_for(const ConvolutionGradInput& op, const OpSignature& signature,
                                      const Library& library);
std::vector<Candidate> candidates_for(const ConvolutionGradFilter& op, const OpSignature& signature,
                                      const Library& library);

std::vector<Candidate> candidates_for(const ResidualConvolution& op, const OpSignature& signature,
                                      const Library& library);

// cuDNN has precompiled engines for these fused ops only in fp16 and with ReLU.
std::vector<Candidate> candidates_for(const FusedConvolution& op, const OpSignature& signature, const Library& library);
std::vector<Candidate> candidates_for(const FusedGradInput& op, const OpSignature& signature, const Library& library);
std::vector<Candidate> candidates_for(const FusedGradFilter& op, const OpSignature& signature, const Library& library);
std::vector<Candidate> candidates_for(const ProjectionGrad& op, const OpSignature& signature, const Library& library);
// Only Hopper has an engine for this one.
std::vector<Candidate> candidates_for(const ResidualOnLoad& op, const OpSignature& signature, const Library& library);

struct NamedPacking {
  std::string name;
  Packing packing;
};

// Lists the possible layouts of the input. There is a choice only for a picture, which has few channels.
std::vector<NamedPacking> packings_for(const ConvolutionShape& shape, DType dtype);
// Returns a packing that leaves the input unchanged. A dense layer becomes a 1x1 convolution of one pixel.
Packing plain_packing(const ConvolutionShape& shape, DType dtype);

// Returns a Kernel with the engine's name and workspace size, and with the operand layouts that the pass needs.
Kernel kernel_for_pass(Pass pass, const Packing& packing, const Engine& engine, In filter = Convolution::kFilter);

}  // namespace cnnbench::cuda
